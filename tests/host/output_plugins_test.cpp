#include <fmt/format.h>

#include "host_fixture.h"

namespace hashring::test {
namespace {

TEST(LogPluginTest, PrintsShortListSortedAndQuoted) {
  const HostFixture fixture;
  const auto host =
      fixture.start_host({"--keys", "file:" + fixture.write_file("keys", "10\n9\na b\x1B\n")});
  EXPECT_TRUE(wait_for_stdout(
      *host, fmt::format("PID {}, 3 keys ([9, 10, \"a b\\u001b\"])\n", host->get_pid())));
  expect_clean_stop(*host);
  EXPECT_THAT(host->read_stdout(), testing::EndsWith(", 0 keys ([])\n"));
}

TEST(LogPluginTest, TruncatesLongList) {
  const HostFixture fixture;
  const auto host = fixture.start_host({"--keys", "1..5000"});
  ASSERT_TRUE(wait_for_stdout(*host, "\n"));
  EXPECT_THAT(
      host->read_stdout(),
      testing::MatchesRegex(R"(PID [0-9]+, 5000 keys \(\[([0-9]+, ){10}and 4990 more\]\).)"));
}

TEST(EventsPluginTest, KeysRoundTripThroughJson) {
  constexpr const char* validation_script = R"(
import json, sys, time
events = [json.loads(line) for line in sys.stdin.buffer]
keys = sorted(open(sys.argv[1], "rb").read().splitlines())
for name, batch in ("acquired", events[:5]), ("released", events[5:]):
    assert sorted(event["key"].encode() for event in batch if event["event"] == name) == keys
assert all(list(event) == ["event", "key", "token", "time_us"] for event in events)
assert all(abs(event["time_us"] / 1e6 - time.time()) < 300 for event in events)
)";
  const HostFixture fixture;
  const std::string key_path =
      fixture.write_file("keys", "\"q\" \\\n$(id)\n\x01\x7F\nключ 🔑\na/\u2028b\n");
  const auto host = fixture.start_host({"--keys", "file:" + key_path, "--work", "events"});
  ASSERT_TRUE(wait_for_stdout(*host, "\n", 5));
  expect_clean_stop(*host);
  const ProcessResult result = run_process(
      {.command = {"python3", "-c", validation_script, key_path}, .input = host->read_stdout()});
  EXPECT_EQ(result.exit_code, 0) << result.stderr_text << host->read_stdout();
}

TEST(EventsPluginTest, ReleaseDelayPostponesShutdown) {
  const HostFixture fixture;
  const auto host = fixture.start_host(
      {"--keys", "1..500", "--work", "events", "--set", "work.release-delay=300ms"});
  ASSERT_TRUE(wait_for_stdout(*host, "acquired", 500));
  const LocalTime stop_request_time = LocalClock::now();
  expect_clean_stop(*host);
  EXPECT_GE(LocalClock::now() - stop_request_time, 300ms);
  EXPECT_EQ(count_occurrences(host->read_stdout(), "released"), 500U);
}

TEST(EventsPluginTest, HostExitsWhenStdoutPipeIsClosed) {
  const HostFixture fixture;
  ProcessOptions options = fixture.make_process_options({"--keys", "1..5000", "--work", "events"});
  options.command.insert(options.command.begin(),
                         {"bash", "-c", R"(set -o pipefail; "$@" | head -n 1)", "bash"});
  const ProcessResult result = run_process(options);
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.stderr_text, HasSubstr("cannot write to standard output: Broken pipe"));
}

}  // namespace
}  // namespace hashring::test
