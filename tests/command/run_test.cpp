#include <csignal>

#include "client/json_query.h"
#include "command_fleet.h"

namespace hashring::test {
namespace {

TEST(RunCommandTest, DemoNodesSplitKeysAndHandThemOverOnStopSignal) {
  const CommandFleet fleet;
  const StringList demo_flags{"--config", HASHRING_SOURCE_DIR "/examples/demo.toml", "--work",
                              "events"};
  const Process first_node = fleet.start_subcommand("run", demo_flags);
  ASSERT_TRUE(wait_for_key_count(first_node, 100)) << first_node.read_stderr();
  for (const int signal_number : {SIGINT, SIGTERM}) {
    Process second_node = fleet.start_subcommand("run", demo_flags);
    ASSERT_TRUE(wait_for_key_count(second_node, testing::Gt(0)));
    ASSERT_TRUE(wait_until(
        [&] { return count_owned_keys(first_node) + count_owned_keys(second_node); }, 100));
    second_node.send_signal(signal_number);
    EXPECT_EQ(second_node.wait_for_exit(), 0);
    EXPECT_EQ(count_owned_keys(second_node), 0);
    EXPECT_TRUE(wait_for_key_count(first_node, 100));
  }
}

TEST(RunCommandTest, RejectsHasherThatDiffersFromRing) {
  CommandFleet fleet;
  fleet.join_node("a", {"--hasher", "crc32"});
  Process& node_b = fleet.start_node("b", {"--hasher", "xxhash", "--log-level", "warning"});
  EXPECT_THAT(expect_error_line(wait_for_result(node_b)), HasSubstr("crc32"));
  EXPECT_EQ(fleet.read_state().nodes.size(), 1);
}

TEST(RunCommandTest, WritesJsonLogLines) {
  CommandFleet fleet;
  Process& node = fleet.join_node("a", {"--log-format", "json"});
  node.send_signal(SIGTERM);
  EXPECT_EQ(node.wait_for_exit(), 0);
  ASSERT_NE(node.read_stderr(), "");
  for (const std::string& line : split_lines(node.read_stderr())) {
    EXPECT_EQ(query_json(line, "level"), "info") << line;
  }
}

TEST(RunCommandTest, RepeatedSigintForcesExitDuringBlockedRelease) {
  const TempDirectory directory;
  CommandFleet fleet;
  Process& node = fleet.join_node("a", make_blocked_release_flags(directory / "unblock"));
  ASSERT_TRUE(wait_for_stdout(node, "started"));
  const auto is_running_after_sigint = [&] {
    node.send_signal(SIGINT);
    return node.is_running();
  };
  // The timeout is below the release timeout of 30 s, which would also make the node exit.
  EXPECT_TRUE(wait_until(is_running_after_sigint, false, 20s));
  EXPECT_EQ(node.wait_for_exit(), exit_failure);
}

}  // namespace
}  // namespace hashring::test
