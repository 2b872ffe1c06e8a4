#include <csignal>

#include "command_fleet.h"
#include "test_support/fault_proxy.h"

namespace hashring::test {
namespace {

TEST(WeightCommandTest, WeightAndDrainRepeatRequestAfterDataLoss) {
  const RedisServer redis;
  FaultProxy proxy(redis.get_port());
  CommandFleet fleet(redis.get_url());
  const Process& node_a = fleet.join_node("a", {"--store", proxy.get_url()});
  fleet.join_node("b");
  for (const bool is_drain : {false, true}) {
    redis.save_backup();
    // The node must not receive the request before the store loses it.
    node_a.send_signal(SIGSTOP);
    proxy.blackhole_connections();
    Process subcommand = is_drain ? fleet.start_subcommand("drain", {"a"})
                                  : fleet.start_subcommand("weight", {"a", "2"});
    ASSERT_TRUE(wait_until([&] { return fleet.read_node_report("a").requested_weight; },
                           testing::Ne(std::nullopt)));
    if (is_drain) {
      redis.run_cli({"FLUSHALL"});
    } else {
      redis.restore_backup();
    }
    redis.run_cli({"PUBLISH", "ring", "*"});
    proxy.reset_connections();
    node_a.send_signal(SIGCONT);
    EXPECT_EQ(subcommand.wait_for_exit(), 0) << subcommand.read_stderr();
    EXPECT_EQ(fleet.read_node_report("a").weight, is_drain ? 0 : 2);
  }
  EXPECT_EQ(count_owned_keys(node_a), 0);
}

TEST(WeightCommandTest, FailsIfNodeExpiresBeforeApplyingWeight) {
  CommandFleet fleet;
  fleet.join_node("b");
  fleet.join_node("a", {"--lease", "3s"}).send_signal(SIGSTOP);
  EXPECT_THAT(expect_error_line(fleet.run_subcommand("weight", {"a", "2"}), exit_failure),
              HasSubstr("before it had applied the weight"));
}

TEST(WeightCommandTest, RejectsInvalidWeightAndUnknownNode) {
  CommandFleet fleet;
  fleet.join_node("a");
  EXPECT_THAT(expect_error_line(fleet.run_subcommand("weight", {"a", "-1"})),
              HasSubstr("from 0 to 1000"));
  EXPECT_THAT(expect_error_line(fleet.run_subcommand("weight", {"z", "1"})),
              HasSubstr("no node \"z\" (found: \"a:"));
}

TEST(WeightCommandTest, RejectsLegacyNode) {
  const RedisServer redis;
  const CommandFleet fleet(redis.get_url());
  add_legacy_replicas(redis, {"5:old:1:00000000"});
  EXPECT_THAT(expect_error_line(fleet.run_subcommand("weight", {"old", "2"})),
              HasSubstr("legacy node"));
}

}  // namespace
}  // namespace hashring::test
