#include "host_fixture.h"

namespace hashring::test {
namespace {

TEST(PipePluginTest, ResendsKeysToRestartedWorkerAndWaitsForAcknowledgements) {
  const HostFixture fixture;
  fixture.write_file("worker.py", R"(
import json, os, sys, time
is_first_run, keys = not os.path.exists("started"), set()
open("started", "w").close()
for event in map(json.loads, sys.stdin):
    assert (event["event"] == "released") == (event["key"] in keys)
    keys ^= {event["key"]}
    if is_first_run and len(keys) == 100:
        sys.exit(1)
    if len(keys) == 3000:
        print("all keys started", flush=True)
    if not keys:
        time.sleep(0.2)
        print("all keys stopped")
    if "ack" in event:
        print(event["ack"], flush=True)
)");
  const auto host =
      fixture.start_host({"--keys", "1..3000", "--work", "pipe", "--", "python3", "worker.py"});
  ASSERT_TRUE(wait_for_stdout(*host, "all keys started"));
  expect_clean_stop(*host);
  EXPECT_EQ(host->read_stdout(), "all keys started\nall keys stopped\n");
  EXPECT_EQ(count_occurrences(host->read_stderr(), "the worker failed"), 1U) << host->read_stderr();
}

TEST(PipePluginTest, HostExitsWhenWorkerDoesNotAcknowledgeRelease) {
  const HostFixture fixture;
  const auto host = fixture.start_host(
      {"--keys", "0..1", "--release-timeout", "300ms", "--work", "pipe", "--", "cat"});
  ASSERT_TRUE(wait_for_stdout(*host, "acquired", 2));
  host->send_signal(SIGTERM);
  EXPECT_EQ(host->wait_for_exit(), 1);
  EXPECT_THAT(host->read_stderr(), HasSubstr("and 1 more are still stopping"));
}

TEST(PipePluginTest, RunsExampleWorker) {
  const HostFixture fixture;
  const auto host = fixture.start_host({"--keys", "0..4", "--work", "pipe", "--", "python3",
                                        std::string(HASHRING_SOURCE_DIR) + "/examples/worker.py"});
  EXPECT_TRUE(wait_for_stderr(*host, "syncing '3' with token"));
  expect_clean_stop(*host);
  EXPECT_THAT(host->read_stderr(), testing::Not(HasSubstr("Traceback")));
}

}  // namespace
}  // namespace hashring::test
