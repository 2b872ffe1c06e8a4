#include <fmt/format.h>

#include <filesystem>

#include "host_fixture.h"

namespace hashring::test {
namespace {

TEST(ExecPluginTest, PassesKeyUnchangedAsArgumentAndEnvironmentVariable) {
  const HostFixture fixture;
  const Strings keys{"two words", "$(touch injected)", "\"it's\"", "{key}", "-n", "ключ\x01"};
  const auto host = fixture.start_host(
      {"--keys", "file:" + fixture.write_file("keys", fmt::to_string(fmt::join(keys, "\n"))),
       "--work", "exec", "--", "sh", "-c",
       R"([ "$HASHRING_TOKEN" -gt 0 ] && printf '%s\n' "$#|$1|$2|$HASHRING_KEY"; exec sleep 200)",
       "sh", "{key}", "--id={key}"});
  for (const std::string& key : keys) {
    EXPECT_TRUE(wait_for_stdout(*host, fmt::format("2|{0}|--id={0}|{0}\n", key)));
  }
  expect_clean_stop(*host);
  EXPECT_FALSE(std::filesystem::exists(fixture / "injected"));
}

TEST(ExecPluginTest, RejectsScriptWithInvalidShebang) {
  const HostFixture fixture;
  for (const auto& [script, expected_error] :
       {std::pair{"#!/bin/sh\r\necho\r\n", "Windows (CRLF) line endings"},
        {"echo\n", "must begin with #!"},
        {"#! /no/such -x\n", R"(interpreter "/no/such")"}}) {
    std::filesystem::permissions(fixture.write_file("sync", script),
                                 std::filesystem::perms::owner_all);
    const ProcessResult result = run_process(
        fixture.make_process_options({"--keys", "0..9", "--work", "exec", "--", "./sync"}));
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.stderr_text, HasSubstr(expected_error));
  }
}

TEST(ExecPluginTest, RejectsKeyPlaceholderInScriptAfterShellOptionValue) {
  const HostFixture fixture;
  const ProcessResult result = run_process(fixture.make_process_options(
      {"--keys", "0..9", "--work", "exec", "--", "bash", "-eo", "pipefail", "-c", "x/{key}"}));
  EXPECT_THAT(result.stderr_text, HasSubstr("run as code"));
}

TEST(ExecPluginTest, WaitsForGrandchildToHandleSigterm) {
  const HostFixture fixture;
  fixture.write_file("grandchild.sh",
                     "trap 'sleep 0.2; echo cleaned; exit' TERM; sleep 200 & echo ready; wait");
  const auto host = fixture.start_host(
      {"--keys", "0..2", "--work", "exec", "--", "sh", "-c", "sh grandchild.sh; :"});
  ASSERT_TRUE(wait_for_stdout(*host, "ready", 3));
  expect_clean_stop(*host);
  EXPECT_EQ(count_occurrences(host->read_stdout(), "cleaned"), 3U);
}

TEST(ExecPluginTest, RestartsOnlyExitedChild) {
  const HostFixture fixture;
  const auto host =
      fixture.start_host({"--keys", "0..1", "--work", "exec", "--", "sh", "-c",
                          "echo key$0; [ $0 = 1 ] && exit 3; exec sleep 200", "{key}"});
  ASSERT_TRUE(wait_for_stdout(*host, "key1", 3));
  expect_clean_stop(*host);
  EXPECT_EQ(count_occurrences(host->read_stdout(), "key0"), 1U);
  EXPECT_THAT(host->read_stderr(),
              HasSubstr(R"(the key "1" failed: its process exited with status 3)"));
}

}  // namespace
}  // namespace hashring::test
