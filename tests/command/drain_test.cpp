#include <csignal>

#include "command_fleet.h"

namespace hashring::test {
namespace {

TEST(DrainCommandTest, LeavesNodeIdleUntilItsWeightIsSet) {
  const RedisServer redis;
  for (const std::string& store_url : {std::string(), redis.get_url()}) {
    CommandFleet fleet(store_url);
    const Process& node_a = fleet.join_node("a");
    const Process& node_b = fleet.join_node("b");
    const ProcessResult result =
        fleet.run_subcommand("drain", {"a:" + std::to_string(node_a.get_pid())});
    EXPECT_EQ(result.exit_code, 0) << result.stderr_text;
    EXPECT_THAT(result.stdout_text, ContainsRegex("^a:.*\tdrained\n$"));
    EXPECT_EQ(count_owned_keys(node_a), 0);
    EXPECT_TRUE(wait_for_key_count(node_b, 100));
    EXPECT_THAT(fleet.run_subcommand("print").stdout_text, HasSubstr(" (idle)\n"));
    EXPECT_THAT(expect_error_line(fleet.run_subcommand("drain", {"b"}), exit_failure),
                HasSubstr("no working node"));

    EXPECT_THAT(fleet.run_subcommand("weight", {"a", "3"}).stdout_text,
                ContainsRegex("^a:.*\tweight 3\n$"));
    EXPECT_TRUE(wait_for_key_count(node_a, testing::Gt(50)));
    EXPECT_EQ(fleet.read_node_report("a").fair, 0.75);
  }
}

TEST(DrainCommandTest, WaitsForReleaseWhilePrintShowsWaitingRanges) {
  const TempDirectory directory;
  CommandFleet fleet;
  const Process& node_a = fleet.join_node("a", make_blocked_release_flags(directory / "unblock"));
  ASSERT_TRUE(wait_for_stdout(node_a, "started"));
  fleet.start_node("b", {"--keys", "1..1"});
  ASSERT_TRUE(fleet.wait_for_node("b"));

  Process drain = fleet.start_subcommand("drain", {"a"});
  EXPECT_TRUE(wait_for_stderr(drain, "of the ring is still to be handed over"));
  EXPECT_TRUE(wait_until([&] { return fleet.run_subcommand("print").stdout_text; },
                         ContainsRegex("\\(draining\\).*waiting ranges:.* b:[^ ]+ waits for a:")));
  EXPECT_TRUE(drain.is_running());
  directory.write_file("unblock", "");
  EXPECT_EQ(drain.wait_for_exit(), 0) << drain.read_stderr();
}

TEST(DrainCommandTest, FailsIfNodeExpiresBeforeDraining) {
  CommandFleet fleet;
  fleet.join_node("b");
  fleet.join_node("a", {"--lease", "3s"}).send_signal(SIGSTOP);
  const ProcessResult result = fleet.run_subcommand("drain", {"a"});
  EXPECT_EQ(result.exit_code, exit_failure);
  EXPECT_THAT(result.stderr_text, HasSubstr("expired before it had drained"));
}

TEST(DrainCommandTest, WaitsForSuspendedNewOwner) {
  CommandFleet fleet;
  fleet.join_node("a");
  const Process& new_owner = fleet.join_node("b");
  new_owner.send_signal(SIGSTOP);
  Process drain = fleet.start_subcommand("drain", {"a"});
  EXPECT_TRUE(wait_for_stderr(drain, "waiting for b:"));
  EXPECT_TRUE(drain.is_running());
  new_owner.send_signal(SIGCONT);
  EXPECT_EQ(drain.wait_for_exit(), 0) << drain.read_stderr();
}

TEST(DrainCommandTest, FailsIfLastWorkingNodeExpires) {
  CommandFleet fleet;
  fleet.join_node("a");
  fleet.join_node("b", {"--lease", "3s"}).send_signal(SIGSTOP);
  const ProcessResult result = fleet.run_subcommand("drain", {"a"});
  EXPECT_EQ(result.exit_code, exit_failure);
  EXPECT_THAT(result.stderr_text, HasSubstr("no working node"));
  EXPECT_EQ(result.stdout_text, "");
}

}  // namespace
}  // namespace hashring::test
