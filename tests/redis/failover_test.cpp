// Tests that each key keeps a single owner, with default settings, when the server behind a
// redis:// URL is replaced, loses data, is slow or is full.

#include <fmt/format.h>
#include <hashring/ring_view.h>

#include <future>

#include "node_group.h"
#include "store_helpers.h"
#include "test_support/fault_proxy.h"

namespace hashring::test {
namespace {

class FailoverTest : public testing::Test {
 protected:
  /// Synchronizes `replica` with `primary`, and promotes it. `primary` stays writable.
  static void promote_replica(const RedisServer& replica, const RedisServer& primary) {
    replica.run_cli({"REPLICAOF", "127.0.0.1", std::to_string(primary.get_port())});
    ASSERT_TRUE(wait_for_reply(replica, {"INFO", "replication"}, HasSubstr("link_status:up")));
    replica.run_cli({"REPLICAOF", "NO", "ONE"});
  }

  void expect_recovery(int expected_loss_count = 0) {
    EXPECT_TRUE(group_.wait_for_stable_ownership());
    EXPECT_EQ(group_.get_loss_count(), expected_loss_count);
    const RingState state = RingView({.store = proxy_.get_url()}).read();
    EXPECT_EQ(state.nodes.size(), group_.nodes.size());
    EXPECT_FALSE(state.recovery_left);
  }

  RedisServer first_server_{{"--repl-diskless-sync-delay", "0"}};
  RedisServer second_server_;
  /// Simulates a DNS name or a load balancer that points to the current primary.
  FaultProxy proxy_{first_server_.get_port()};
  NodeGroup group_{6s};
};

TEST_F(FailoverTest, NodesSwitchFromFormerPrimaryThatStaysWritable) {
  group_.add_node(proxy_.get_url());
  group_.add_node(proxy_.get_url());
  promote_replica(second_server_, first_server_);
  proxy_.redirect_to(second_server_.get_port());
  group_.add_node(proxy_.get_url());
  expect_recovery();
  EXPECT_TRUE(wait_for_reply(first_server_, {"PUBSUB", "NUMSUB", "ring"}, "ring\n0"));
}

TEST_F(FailoverTest, NodesRecoverWhenAddressMovesToEmptyServer) {
  group_.add_node(proxy_.get_url());
  proxy_.redirect_to(second_server_.get_port());
  group_.add_node(proxy_.get_url());
  expect_recovery();
}

TEST_F(FailoverTest, NodesRecoverWhenAddressReturnsToFormerPrimary) {
  group_.add_node(proxy_.get_url());
  group_.add_node(proxy_.get_url());
  proxy_.redirect_to(second_server_.get_port());
  group_.add_node(proxy_.get_url());
  ASSERT_TRUE(group_.wait_for_stable_ownership());
  proxy_.redirect_to(first_server_.get_port());
  group_.add_node(proxy_.get_url());
  expect_recovery();
}

TEST_F(FailoverTest, NewNodeWaitsForPartitionedMemberAfterEmptyRestart) {
  const Node& partitioned_node = group_.add_node(proxy_.get_url());
  proxy_.block_traffic();
  first_server_.kill();
  first_server_.start();
  const Node& node = group_.add_node(first_server_.get_url());
  EXPECT_FALSE(node.ranges().empty());
  EXPECT_TRUE(partitioned_node.ranges().empty());
  proxy_.clear_faults();
  expect_recovery(1);
}

TEST_F(FailoverTest, NodesDetectRollbackAfterNewNodeWritesFirst) {
  FaultProxy member_proxy(first_server_.get_port());
  group_.add_node(member_proxy.get_url());
  first_server_.save_backup();
  group_.add_node(member_proxy.get_url());
  member_proxy.block_traffic();
  first_server_.restore_backup();
  auto join_future = std::async(std::launch::async, [&] { group_.add_node(proxy_.get_url()); });
  RingView view({.store = first_server_.get_url()});
  EXPECT_TRUE(wait_until([&] { return view.read().nodes.size(); }, 2));
  member_proxy.clear_faults();
  join_future.get();
  expect_recovery();
  group_.nodes.clear();
}

TEST_F(FailoverTest, RingViewSwitchesToNewServer) {
  RingView view({.store = proxy_.get_url()});
  view.initialize_ring();
  proxy_.redirect_to(second_server_.get_port());
  view.read();
  EXPECT_TRUE(wait_until([&] { return view.read().revision; }, 0));
}

TEST(SlowLinkTest, DoesNotPreventExpiryOfOtherMember) {
  const RedisServer server;
  FaultProxy slow_proxy(server.get_port());
  FaultProxy blocked_proxy(server.get_port());
  NodeGroup group(2s);
  const Node& node = group.add_node(server.get_url());
  group.add_node(slow_proxy.get_url());
  group.add_node(blocked_proxy.get_url());
  slow_proxy.set_delay(100ms);
  blocked_proxy.block_traffic();
  EXPECT_TRUE(wait_until([&] { return node.node_count(); }, 2));
  blocked_proxy.clear_faults();
}

TEST(SlowLinkTest, AppliesTimeoutToEachRoundTripOfReconnect) {
  const RedisServer server({"--requirepass", "pw"});
  FaultProxy proxy(server.get_port());
  NodeGroup group(5s);
  const Node& node = group.add_node(fmt::format("redis://:pw@127.0.0.1:{}/1", proxy.get_port()));
  proxy.set_delay(50ms);
  server.run_cli({"--no-auth-warning", "-a", "pw", "CLIENT", "KILL", "TYPE", "normal"});
  EXPECT_TRUE(remains_true_for(6s, [&] { return node.ranges(); }, Not(IsEmpty())));
}

TEST(MaxMemoryTest, NodesKeepAndHandOverKeysWhenServerIsFull) {
  const RedisServer server;
  NodeGroup group(3s);
  const Node& node = group.add_node(server.get_url());
  group.add_node(server.get_url());
  server.run_cli({"CONFIG", "SET", "maxmemory", "1"});
  ASSERT_THAT(server.run_cli({"SET", "other", "data"}), HasSubstr("OOM"));
  EXPECT_TRUE(remains_true_for(4s, [&] { return node.ranges(); }, Not(IsEmpty())));
  group.nodes.pop_back();
  EXPECT_TRUE(group.wait_for_stable_ownership());
}

}  // namespace
}  // namespace hashring::test
