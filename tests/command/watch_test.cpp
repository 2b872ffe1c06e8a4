#include <csignal>
#include <set>

#include "client/json_query.h"
#include "command_fleet.h"

namespace hashring::test {
namespace {

TEST(WatchCommandTest, StreamsJoinsHandoversLeavesAndExpiries) {
  CommandFleet fleet;
  const Process& node_a = fleet.join_node("a", {"--lease", "2s"});
  Process text_watch = fleet.start_subcommand("watch");
  const Process json_watch = fleet.start_subcommand("watch", {"--json"});
  ASSERT_TRUE(wait_for_stdout(text_watch, "Z present +a:"));
  ASSERT_TRUE(wait_for_stdout(json_watch, "present"));

  const Process& node_b = fleet.join_node("b");
  EXPECT_TRUE(
      wait_for_stdout(text_watch, "joined +b:.*handover +b:[^ ]+ takes [0-9.]+% in .* from a:"));
  node_b.send_signal(SIGTERM);
  EXPECT_TRUE(wait_for_stdout(text_watch, "left +b:"));
  EXPECT_TRUE(wait_for_stdout(text_watch, "handover +a:[^\n]* from b:"));
  node_a.send_signal(SIGSTOP);
  EXPECT_TRUE(wait_for_stdout(text_watch, "expired +a:"));
  EXPECT_TRUE(wait_for_stdout(json_watch, "expired"));
  EXPECT_THAT(fleet.run_subcommand("print").stdout_text,
              HasSubstr("(expired)\n\nNo node is working"));

  text_watch.send_signal(SIGINT);
  EXPECT_EQ(text_watch.wait_for_exit(), 0);
  std::set<std::string> event_kinds;
  for (const std::string& line : split_lines(json_watch.read_stdout())) {
    event_kinds.insert(query_json(line, "event"));
  }
  EXPECT_THAT(event_kinds,
              testing::IsSupersetOf({"present", "joined", "handover", "left", "expired"}));
}

TEST(WatchCommandTest, ContinuesAfterStoreRestart) {
  RedisServer redis;
  const Process watch({.command = {hashring_command, "watch", "--store", redis.get_url()}});
  ASSERT_TRUE(wait_for_stderr(watch, "watching"));
  redis.kill();
  ASSERT_TRUE(wait_for_stderr(watch, "retrying"));
  redis.start();
  add_legacy_replicas(redis, {"5:old:1:00000000"});
  EXPECT_TRUE(wait_for_stdout(watch, "joined +old:1 \\(legacy\\)"));
}

}  // namespace
}  // namespace hashring::test
