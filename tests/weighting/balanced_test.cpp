// The `balanced` policy on nodes without a key list, where a share is a total range length.

#include <chrono>

#include "policy_helpers.h"

namespace hashring::test {
namespace {

using namespace std::chrono_literals;

class BalancedPolicyTest : public testing::Test {
 protected:
  std::size_t get_max_replica_count() const {
    std::size_t max_count = 0;
    for (std::size_t node = 0; node < ring_.get_node_count(); ++node) {
      max_count = std::max(max_count, ring_.count_replicas(node));
    }
    return max_count;
  }

  NodeSpec spec_{load_policy("balanced")};
  PolicyRing ring_{1};
};

TEST_F(BalancedPolicyTest, JoinKeepsBalanceAndMovesOnlyNewNodeShare) {
  ring_.add_nodes(spec_);
  while (ring_.get_node_count() < 30) {
    grow_ring(ring_, spec_, 1);
    const PolicyRing::Stats stats = ring_.collect_stats();
    ASSERT_THAT(ring_.compute_loads(), are_within_tolerance());
    ASSERT_LE(stats.moved_share, 1.05 * ring_.get_fair_share(0));
    ASSERT_EQ(stats.move_count, 0);
  }
  EXPECT_LE(get_max_replica_count(), 64);
}

TEST_F(BalancedPolicyTest, RebalancesAfterEachNodeRemoval) {
  grow_ring(ring_, spec_, 20);
  ring_.collect_stats();
  double min_moved_share = 0;
  while (ring_.get_node_count() > 1) {
    min_moved_share += ring_.get_fair_share(0);
    ring_.remove_node(ring_.draw_random_index(ring_.get_node_count()));
    ASSERT_LT(ring_.run_until_stable(), 10s);
    ASSERT_THAT(ring_.compute_loads(), are_within_tolerance());
  }
  EXPECT_LE(ring_.collect_stats().moved_share, 1.55 * min_moved_share);
}

TEST_F(BalancedPolicyTest, SingleCrashMovesBoundedShare) {
  grow_ring(ring_, spec_, 8);
  ring_.collect_stats();
  for (std::size_t node = 0; node < ring_.get_node_count(); ++node) {
    PolicyRing ring = ring_;
    ring.remove_node(node);
    ring.run_until_stable();
    EXPECT_LE(ring.collect_stats().moved_share, 1.55 * ring_.get_fair_share(node));
  }
}

TEST_F(BalancedPolicyTest, RebalancesWithinTenSecondsAfterHalfOfNodesLeave) {
  grow_ring(ring_, spec_, 100);
  while (ring_.get_node_count() > 50) {
    ring_.remove_node(ring_.draw_random_index(ring_.get_node_count()));
  }
  EXPECT_LT(ring_.run_until_stable(), 10s);
  EXPECT_THAT(ring_.compute_loads(), are_within_tolerance());
}

TEST_F(BalancedPolicyTest, RollingRestartMovesBoundedShare) {
  grow_ring(ring_, spec_, 12);
  ring_.collect_stats();
  for (int i = 0; i < 12; ++i) {
    ring_.remove_node(0);
    for (std::size_t node = 0; node < ring_.get_node_count(); ++node) {
      ASSERT_GE(spec_.policy->get_rebalance_delay(ring_.make_context(node)).value_or(1h), 1s);
    }
    grow_ring(ring_, spec_, 1);
    ASSERT_THAT(ring_.compute_loads(), are_within_tolerance());
  }
  // The minimum is 2: every node's share moves once when it leaves, and once when it rejoins.
  EXPECT_LE(ring_.collect_stats().moved_share, 1.25 * 2);
}

TEST_F(BalancedPolicyTest, StaysBalancedUnderRandomMembershipChanges) {
  grow_ring(ring_, spec_, 8);
  for (int i = 0; i < 150; ++i) {
    add_or_remove_node(ring_, spec_, 8);
    ASSERT_THAT(ring_.compute_loads(), are_within_tolerance());
    ASSERT_LE(get_max_replica_count(), 64);
  }
}

TEST_F(BalancedPolicyTest, SharesAreProportionalToWeights) {
  for (const std::vector<double>& weights : {std::vector{1.0, 2.0, 4.0}, {1.0, 16.0}}) {
    PolicyRing ring(2);
    for (std::size_t i = 0; i < 40; ++i) {
      add_or_remove_node(ring, {spec_.policy, weights[i % weights.size()]}, 8);
      ASSERT_THAT(ring.compute_loads(), are_within_tolerance());
    }
  }
}

TEST_F(BalancedPolicyTest, RebalancesAfterWeightChange) {
  grow_ring(ring_, spec_, 5);
  for (const double weight : {16.0, 1.0, 0.01, 3.0}) {
    ring_.set_weight(2, weight);
    ring_.run_until_stable();
    ASSERT_THAT(ring_.compute_loads(), are_within_tolerance()) << "weight " << weight;
  }
}

TEST_F(BalancedPolicyTest, RequestsNoRebalanceWhenRingIsBalanced) {
  grow_ring(ring_, spec_, 10);
  ring_.remove_node(3);
  ring_.run_until_stable();
  for (std::size_t node = 0; node < ring_.get_node_count(); ++node) {
    EXPECT_EQ(spec_.policy->get_rebalance_delay(ring_.make_context(node)), std::nullopt);
  }
}

TEST_F(BalancedPolicyTest, SimultaneousJoinsMoveOnceEachAndInterleaveRanges) {
  ring_.add_nodes(spec_, 60);
  ring_.run_until_stable();
  EXPECT_THAT(ring_.compute_loads(), are_within_tolerance());
  const PolicyRing::Stats stats = ring_.collect_stats();
  EXPECT_EQ(stats.move_count, 59);
  EXPECT_EQ(stats.conflict_count, 59);
  // With interleaved ranges, a removed node's work spreads over many nodes without rebalancing.
  ring_.remove_node(40);
  EXPECT_LT(get_max_load(ring_), 1.25);
}

TEST_F(BalancedPolicyTest, SuspendedNodeDoesNotBlockRebalancing) {
  grow_ring(ring_, spec_, 12);
  ring_.remove_node(5);
  ring_.remove_node(5);
  ASSERT_GT(get_max_load(ring_), 1.05);
  const std::vector<double> loads = ring_.compute_loads();
  ring_.suspend_node(static_cast<std::size_t>(std::ranges::min_element(loads) - loads.begin()));
  ring_.run_until_stable();
  EXPECT_LE(get_max_load(ring_), 1.05);
}

TEST_F(BalancedPolicyTest, NodeWithNegligibleWeightGetsOneReplica) {
  grow_ring(ring_, spec_, 2);
  grow_ring(ring_, {spec_.policy, 1e-12}, 1);
  EXPECT_EQ(ring_.count_replicas(2), 1);
}

TEST_F(BalancedPolicyTest, HalfPassiveRingConvergesToLowerPeakLoadThanPassiveRing) {
  for (const NodeSpec& passive_spec : {NodeSpec{}, NodeSpec{load_policy("random")}}) {
    PolicyRing passive_ring(3);
    grow_ring(passive_ring, passive_spec, 12);
    for (const bool is_balanced_first : {true, false}) {
      PolicyRing ring(3);
      grow_ring(ring, is_balanced_first ? spec_ : passive_spec, 6);
      grow_ring(ring, is_balanced_first ? passive_spec : spec_, 6);
      EXPECT_LT(get_max_load(ring), std::min(1.1, get_max_load(passive_ring)))
          << "is_balanced_first=" << is_balanced_first;
    }
  }
}

}  // namespace
}  // namespace hashring::test
