// Starts, stops and kills real processes. Their events must show one owner at a time for each key.

#include <gmock/gmock.h>

#include <csignal>
#include <deque>

#include "test_support/fleet.h"
#include "test_support/store_parameterized_test.h"
#include "test_support/wait.h"

namespace hashring::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

class FleetTest : public StoreParameterizedTest {
 protected:
  void TearDown() override { EXPECT_THAT(fleet_.find_violations(), IsEmpty()); }

  [[nodiscard]] testing::AssertionResult wait_until_all_keys_owned() {
    return wait_until([&] { return fleet_.are_all_keys_owned(); }, true);
  }

  // The default lease of 60 s exceeds the wait timeout, so a test that relied on expiry would fail.
  Fleet fleet_{100, {"--store", get_store_url(), "--recovery-wait", "0s", "--host-name", "same"}};
  // Nodes that share a lock directory detect each other's crashes, as on one machine.
  std::string lock_directory_ = temp_directory_ / "locks";
  std::vector<std::string> lock_flags_{"--lock-folder", lock_directory_};
};

TEST_P(FleetTest, HandsOverKeysAsProcessesStartAndStop) {
  std::deque<NodeProcess*> running_nodes;
  for (int round = 0; round < 8; ++round) {
    running_nodes.push_back(&fleet_.add_node(lock_flags_));
    ASSERT_TRUE(wait_until_all_keys_owned());
    if (round >= 2) {
      running_nodes.front()->get_process().send_signal(round % 2 == 0 ? SIGINT : SIGTERM);
      EXPECT_EQ(running_nodes.front()->get_process().wait_for_exit(), 0);
      EXPECT_EQ(running_nodes.front()->count_owned_keys(), 0U);
      running_nodes.pop_front();
    }
  }
  EXPECT_TRUE(wait_until_all_keys_owned());
  EXPECT_GT(fleet_.count_acquisitions(), 300U);
}

TEST_P(FleetTest, HandoverWaitsForSlowRelease) {
  NodeProcess& slow_node =
      fleet_.add_node({"--set", "work.release-delay=2s", "--lock-folder", lock_directory_});
  ASSERT_TRUE(wait_until_all_keys_owned());
  const Duration join_time = get_wall_time();
  NodeProcess& new_node = fleet_.add_node(lock_flags_);
  ASSERT_TRUE(wait_until_all_keys_owned());
  EXPECT_GE(new_node.read_ownerships().front().start, join_time + 2s);
  slow_node.get_process().send_signal(SIGTERM);
  EXPECT_EQ(slow_node.get_process().wait_for_exit(), 0);
  EXPECT_TRUE(wait_until([&] { return new_node.count_owned_keys(); }, 100));
}

TEST_P(FleetTest, DetectsCrashesOnSameMachineBeforeLeaseExpires) {
  std::vector<NodeProcess*> nodes(6);
  std::ranges::generate(nodes, [&] { return &fleet_.add_node(lock_flags_); });
  ASSERT_TRUE(wait_until_all_keys_owned());
  // Five nodes crash at once, which is more than one node monitors. They are suspended first, so
  // that none of them detects another's crash.
  std::for_each(nodes.begin() + 1, nodes.end(), [](NodeProcess* node) { node->suspend(); });
  std::for_each(nodes.begin() + 1, nodes.end(), [](NodeProcess* node) { node->kill(); });
  EXPECT_TRUE(wait_until([&] { return nodes[0]->count_owned_keys(); }, 100));
  EXPECT_TRUE(
      wait_until([&] { return nodes[0]->get_process().read_stderr(); }, HasSubstr("crashed")));
}

TEST_P(FleetTest, RestartedNodeDetectsPreviousCrashAndRemovesStaleLockFile) {
  const auto count_lock_files = [&] {
    return std::distance(std::filesystem::directory_iterator(lock_directory_), {});
  };
  for (int round = 0; round < 3; ++round) {
    NodeProcess& node = fleet_.add_node(lock_flags_);
    ASSERT_TRUE(wait_until_all_keys_owned());
    EXPECT_TRUE(wait_until(count_lock_files, 1));
    node.kill();
  }
}

TEST_P(FleetTest, DoesNotTreatSuspendedNodeAsCrashed) {
  NodeProcess& suspended_node = fleet_.add_node(lock_flags_);
  NodeProcess& other_node = fleet_.add_node(lock_flags_);
  ASSERT_TRUE(wait_until_all_keys_owned());
  suspended_node.suspend();
  EXPECT_TRUE(
      remains_true_for(500ms, [&] { return other_node.count_owned_keys(); }, testing::Lt(100)));
}

TEST_P(FleetTest, WaitsForLeaseExpiryAfterCrashOnOtherMachine) {
  NodeProcess& remote_node =
      fleet_.add_node({"--lease", "3s", "--lock-folder", temp_directory_ / "remote-locks"});
  NodeProcess& other_node = fleet_.add_node(lock_flags_);
  ASSERT_TRUE(wait_until_all_keys_owned());
  const Duration kill_time = get_wall_time();
  remote_node.kill();
  ASSERT_TRUE(wait_until([&] { return other_node.count_owned_keys(); }, 100));
  EXPECT_GT(fleet_.get_last_acquisition_time(), kill_time + 1s);
  EXPECT_TRUE(
      wait_until([&] { return other_node.get_process().read_stderr(); }, HasSubstr("expired")));
}

HASHRING_TEST_ON_EACH_STORE(FleetTest);

}  // namespace
}  // namespace hashring::test
