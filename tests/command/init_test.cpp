#include <csignal>

#include "command_fleet.h"

namespace hashring::test {
namespace {

class InitCommandTest : public testing::Test {
 protected:
  RedisServer redis_;
  CommandFleet fleet_{redis_.get_url()};
};

TEST_F(InitCommandTest, DoesNotAdmitNodeWithoutExplicitHasherToLegacyRing) {
  Process& node = fleet_.start_node("a", {"--recovery-wait", "60s"});
  ASSERT_TRUE(wait_for_stderr(node, "run `hashring init`"));
  add_legacy_replicas(redis_, {"5:old:1:00000000"});
  ASSERT_TRUE(wait_until([&] { return redis_.run_cli({"HGET", "{ring}:hashring", "legacy"}); },
                         Not(testing::IsEmpty())));
  fleet_.run_subcommand("init");
  EXPECT_EQ(node.wait_for_exit(), exit_usage_error);
  EXPECT_THAT(node.read_stderr(), HasSubstr("--hasher"));
}

TEST_F(InitCommandTest, UnblocksWaitingNodeAndIsIdempotent) {
  const Process& node = fleet_.start_node("a", {"--recovery-wait", "60s"});
  ASSERT_TRUE(wait_for_stderr(node, "run `hashring init`"));
  EXPECT_EQ(fleet_.run_subcommand("init").stdout_text, "the ring \"ring\" is initialized\n");
  EXPECT_TRUE(wait_for_key_count(node, 100));
  const ProcessResult second_result = fleet_.run_subcommand("init");
  EXPECT_EQ(second_result.exit_code, 0);
  EXPECT_THAT(second_result.stdout_text, HasSubstr("nothing changed"));
}

TEST_F(InitCommandTest, InitAndDrainFailDuringRecovery) {
  fleet_.join_node("a");
  fleet_.join_node("b").send_signal(SIGSTOP);
  redis_.run_cli({"FLUSHALL"});
  redis_.run_cli({"PUBLISH", "ring", "*"});
  ASSERT_TRUE(fleet_.wait_for_node("a"));
  EXPECT_THAT(expect_error_line(fleet_.run_subcommand("init"), exit_failure),
              HasSubstr("is not new"));
  EXPECT_THAT(expect_error_line(fleet_.run_subcommand("drain", {"b"}), exit_failure),
              HasSubstr("is recovering"));
}

}  // namespace
}  // namespace hashring::test
