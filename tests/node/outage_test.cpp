// Tests of a node whose store stops responding or loses its data.

#include <future>

#include "node_fixture.h"

namespace hashring::test {
namespace {

using testing::ElementsAre;

class OutageTest : public NodeTest {
 protected:
  /// Returns options for the lower half of the ring, with a store that the test can block.
  NodeOptions make_blockable_options(Duration lease) {
    NodeOptions options = make_lower_half_options();
    options.store = store_;
    options.lease = lease;
    return options;
  }

  std::shared_ptr<FaultInjectingStore> store_ =
      std::make_shared<FaultInjectingStore>(get_store_url());
  std::shared_ptr<RecordingListener> listener_ = std::make_shared<RecordingListener>();
};

TEST_P(OutageTest, LosesKeysDuringBlockedRequestAndReacquiresThem) {
  Node node(make_blockable_options(2s));
  node.add_listener(listener_);
  node.start();
  Hold hold = node.hold(lower_key);
  const Token token = hold.token();
  const std::stop_token stop_token = hold.stop_token();

  store_->is_blocked = true;
  ASSERT_TRUE(wait_until([&] { return listener_->get_owned_ranges(); }, testing::IsEmpty()));
  ASSERT_TRUE(wait_until([&] { return stop_token.stop_requested(); }, true));
  EXPECT_FALSE(node.contains(lower_key));
  EXPECT_TRUE(node.ranges().empty());
  EXPECT_EQ(node.node_count(), 0U);

  store_->is_blocked = false;
  ASSERT_TRUE(wait_until([&] { return node.node_count(); }, 1));
  EXPECT_FALSE(hold.valid());
  EXPECT_TRUE(remains_true_for(100ms, [&] { return node.contains(lower_key); }, false));
  hold = {};
  ASSERT_TRUE(wait_until([&] { return listener_->get_owned_ranges(); }, whole_ring));
  EXPECT_GT(node.hold(lower_key).token(), token);
  EXPECT_THAT(listener_->get_events(), ElementsAre("acquired", "lost", "acquired"));
  EXPECT_TRUE(
      wait_until([&] { return count_log_records(LogLevel::info, "re-established the lease"); }, 1));
  EXPECT_EQ(count_log_records(LogLevel::error), 1);
  EXPECT_EQ(node.stats().leases_lost, 1U);
}

TEST_P(OutageTest, SignalsStopTokensWhileListenerBlocks) {
  std::latch unblock_latch(1);
  Node node(make_blockable_options(2s));
  listener_->on_event = [&](auto, auto) { unblock_latch.wait(); };
  node.add_listener(listener_);
  node.join();
  ASSERT_TRUE(wait_until([&] { return listener_->get_owned_ranges(); }, whole_ring));
  const Hold hold = node.hold(lower_key);
  const std::stop_token stop_token = hold.stop_token();
  store_->is_blocked = true;
  EXPECT_TRUE(wait_until([&] { return stop_token.stop_requested(); }, true));
  store_->is_blocked = false;
  unblock_latch.count_down();
  EXPECT_TRUE(wait_until([&] { return listener_->get_owned_ranges(); }, testing::IsEmpty()));
  EXPECT_THAT(listener_->get_events(), ElementsAre("acquired", "lost"));
}

TEST_P(OutageTest, SkipsAcquisitionLostWhileEarlierListenerBlocks) {
  std::latch unblock_latch(1);
  Node node(make_blockable_options(2s));
  listener_->on_event = [&](auto, auto) { unblock_latch.wait(); };
  const auto second_listener = std::make_shared<RecordingListener>();
  node.add_listener(listener_);
  node.add_listener(second_listener);
  node.join();
  ASSERT_TRUE(wait_until([&] { return listener_->get_owned_ranges(); }, whole_ring));
  store_->is_blocked = true;
  EXPECT_TRUE(wait_until([&] { return node.node_count(); }, 0));
  unblock_latch.count_down();
  EXPECT_TRUE(wait_until([&] { return listener_->get_owned_ranges(); }, testing::IsEmpty()));
  EXPECT_THAT(second_listener->get_events(), ElementsAre());
  store_->is_blocked = false;
  EXPECT_TRUE(wait_until([&] { return second_listener->get_owned_ranges(); }, whole_ring));
}

TEST_P(OutageTest, LeaseExpiryInvalidatesHoldFromLinger) {
  std::promise<Hold> hold_promise;
  Node node(make_blockable_options(2s));
  listener_->on_event = [&](auto, std::span<const Claim> claims) {
    if (listener_->get_events().size() == 2) {
      hold_promise.set_value(node.linger(claims.front().range.first));
    }
  };
  node.add_listener(listener_);
  node.start();
  NodeOptions other_options = make_upper_half_options();
  other_options.recovery_wait = 2s;
  Node other_node(other_options);
  other_node.join();
  const Hold draining_hold = hold_promise.get_future().get();
  EXPECT_TRUE(draining_hold.valid());
  store_->is_blocked = true;
  EXPECT_TRUE(wait_until([&] { return other_node.contains(upper_key); }, true));
  store_->is_blocked = false;
  EXPECT_TRUE(wait_until([&] { return node.contains(lower_key); }, true));
  EXPECT_FALSE(draining_hold.valid());
}

TEST_P(OutageTest, BlockedNodeLosesKeysBeforeTakeover) {
  Node blocked_node(make_blockable_options(2s));
  blocked_node.start();
  Node other_node(make_upper_half_options());
  other_node.start();
  store_->is_blocked = true;
  const auto check_takeover = [&] {
    const bool is_taken_over = other_node.contains(lower_key);
    EXPECT_FALSE(is_taken_over && blocked_node.contains(lower_key));
    return is_taken_over;
  };
  EXPECT_TRUE(wait_until(check_takeover, true));
  store_->is_blocked = false;
  EXPECT_TRUE(wait_until([&] { return blocked_node.contains(lower_key); }, true));
}

TEST_P(OutageTest, StopReturnsDespiteBlockedStoreAndNeighbourTakesOver) {
  Node node(make_blockable_options(60s));
  node.start();
  Node other_node(make_upper_half_options());
  other_node.start();
  store_->is_blocked = true;
  node.stop();
  EXPECT_TRUE(wait_until(
      [&] { return count_log_records(LogLevel::warning, "could not remove this node"); }, 1));
  EXPECT_TRUE(wait_until([&] { return other_node.ranges(); }, whole_ring));
}

TEST_P(OutageTest, NodeJoiningAfterDataLossDoesNotAcquireHeldKey) {
  Node first(make_blockable_options(6s));
  first.add_listener(listener_);
  first.start();
  Hold hold = first.hold(upper_key);

  // The second node finds an empty store, because the first cannot resume while it is blocked.
  store_->is_blocked = true;
  lose_all_data();
  Node second(make_upper_half_options());
  auto join_result = std::async(std::launch::async, [&] { second.join(); });
  EXPECT_TRUE(wait_until([&] { return count_log_records(LogLevel::warning, "hashring init"); },
                         testing::Gt(0)));
  store_->is_blocked = false;
  join_result.get();

  EXPECT_TRUE(remains_true_for(
      200ms, [&] { return std::pair(second.contains(upper_key), hold.valid()); },
      testing::Pair(false, true)));
  const Token token = hold.token();
  hold = {};
  ASSERT_TRUE(wait_until([&] { return second.contains(upper_key); }, true));
  EXPECT_GT(second.hold(upper_key).token(), token);
  EXPECT_THAT(listener_->get_events(), ElementsAre("acquired", "released"));
}

TEST_P(OutageTest, BlockedPolicyDelaysNeitherHeartbeatsNorDeadline) {
  class BlockingPolicy final : public WeightingPolicy {
   public:
    std::optional<Duration> get_rebalance_delay(
        const PlacementContext& /*context*/) const override {
      was_called = true;
      unblock_latch.wait();
      return std::nullopt;
    }
    std::vector<Point> compute_points(const PlacementContext& /*context*/) const override {
      return {0};
    }

    mutable std::atomic<bool> was_called = false;
    std::latch unblock_latch{1};
  };
  const auto policy = std::make_shared<BlockingPolicy>();
  NodeOptions options = make_blockable_options(2s);
  options.weighting = policy;
  Node node(options);
  node.start();
  const Hold hold = node.hold(lower_key);
  const std::stop_token stop_token = hold.stop_token();
  EXPECT_TRUE(wait_until([&] { return policy->was_called.load(); }, true));
  EXPECT_TRUE(remains_true_for(2s, [&] { return hold.valid(); }));
  store_->is_blocked = true;
  EXPECT_TRUE(wait_until([&] { return stop_token.stop_requested(); }, true));
  store_->is_blocked = false;
  policy->unblock_latch.count_down();
}

HASHRING_TEST_ON_EACH_STORE(OutageTest);

}  // namespace
}  // namespace hashring::test
