// The `balanced` policy on nodes with key lists, key costs and `max-keys`.

#include <cmath>

#include "policy_helpers.h"

namespace hashring::test {
namespace {

using SharedWorkload = std::shared_ptr<const Workload>;

NodeSpec make_node_spec(const SharedWorkload& keys, double weight = 1, std::uint64_t max_keys = 0) {
  return {load_policy("balanced"), weight, max_keys, keys};
}

/// Returns `keys` with one in every `period` replaced by a random key, drawn from `ring`'s
/// generator.
SharedWorkload replace_some_keys(const Workload& keys, std::size_t period, PolicyRing& ring) {
  std::vector<Point> points(keys.points().begin(), keys.points().end());
  for (std::size_t i = ring.draw_random_index(period); i < points.size(); i += period) {
    points[i] = static_cast<Point>(ring.draw_random_index(ring_size));
  }
  return std::make_shared<Workload>(std::move(points));
}

SharedWorkload copy_with_added_key(const Workload& keys, Point point) {
  std::vector<Point> points(keys.points().begin(), keys.points().end());
  points.insert(std::ranges::lower_bound(points, point), point);
  return std::make_shared<Workload>(std::move(points));
}

/// Checks that each node's key count is within 5%, or within one key, of its fair share.
testing::AssertionResult has_fair_key_counts(const PolicyRing& ring, std::size_t key_count) {
  const std::vector<std::uint64_t> node_key_counts = ring.count_keys_per_node();
  for (std::size_t node = 0; node < ring.get_node_count(); ++node) {
    const double fair_count = ring.get_fair_share(node) * static_cast<double>(key_count);
    if (std::abs(static_cast<double>(node_key_counts[node]) - fair_count) >
        std::max(0.05 * fair_count, 1.0) + 1e-6) {
      return testing::AssertionFailure() << "node " << node << " has " << node_key_counts[node]
                                         << " keys, but its fair share is " << fair_count;
    }
  }
  return testing::AssertionSuccess();
}

TEST(BalancedKeysTest, KeyCountsAreWithinFivePercentOrOneKey) {
  for (const std::size_t key_count : {1U, 5U, 40U, 100U, 700U}) {
    for (const std::size_t distinct_weight_count : {1U, 3U}) {
      const auto keys = make_random_workload(key_count, key_count);
      PolicyRing ring(distinct_weight_count, keys);
      for (std::size_t i = 0; i < 20; ++i) {
        add_or_remove_node(ring, make_node_spec(keys, std::exp2(i % distinct_weight_count)), 7);
        ASSERT_TRUE(has_fair_key_counts(ring, key_count)) << key_count << " keys, step " << i;
      }
    }
  }
}

TEST(BalancedKeysTest, CountsKeysAtRingBoundariesAndOnSamePoint) {
  const auto keys = std::make_shared<Workload>(
      std::vector<Point>{0, 0, 2, 4, last_point - 4, last_point - 2, last_point, last_point});
  PolicyRing ring(1, keys);
  grow_ring(ring, make_node_spec(keys), 4);
  EXPECT_THAT(ring.count_keys_per_node(), testing::Each(2));
}

TEST(BalancedKeysTest, BalancesByRangeLengthWhenKeyListIsEmpty) {
  PolicyRing ring(1);
  grow_ring(ring, make_node_spec(make_random_workload(0, 1)), 4);
  EXPECT_THAT(ring.compute_loads(), are_within_tolerance());
}

TEST(BalancedKeysTest, RebalancesWhenKeyListIsSetAfterJoin) {
  PolicyRing ring(1);
  grow_ring(ring, make_node_spec(nullptr), 6);
  ring.set_workload(make_random_workload(120, 1));
  ASSERT_FALSE(has_fair_key_counts(ring, 120));
  ring.run_until_stable();
  EXPECT_TRUE(has_fair_key_counts(ring, 120));
}

// The exponents make the highest key cost about one fair share, which is the hardest case.
TEST(BalancedKeysTest, PeakLoadIsNearOptimumWithZipfCosts) {
  for (std::uint64_t seed = 0; seed < 16; ++seed) {
    const std::size_t node_count = 3 + (seed % 4);
    const auto keys = make_random_workload(100, seed, 1.3 - (0.1 * static_cast<double>(seed % 4)));
    PolicyRing ring(seed, keys);
    for (std::size_t i = 0; i < node_count + 4; ++i) {
      add_or_remove_node(ring, make_node_spec(keys), node_count);
      const double max_key_load = 1 / keys->cost_of_first(keys->size()) / ring.get_fair_share(0);
      ASSERT_LE(get_max_load(ring), 1.1 * std::max(1.0, max_key_load)) << "seed " << seed;
    }
  }
}

TEST(BalancedKeysTest, HighCostKeyAtRangeEndDoesNotBlockPrecedingKeys) {
  // All four keys are in one range of the first node. The only balanced assignment gives one node
  // just the third key, which is not a suffix of that range.
  PolicyRing ring(1);
  grow_ring(ring, make_node_spec(nullptr), 1);
  const Point start = ring.get_layout().ring.replicas().front().point;
  ring.set_workload(
      std::make_shared<Workload>(std::vector{start + 100, start + 200, start + 300, start + 400},
                                 std::vector<float>{3, 2, 10, 5}));
  grow_ring(ring, NodeSpec(ring.get_node_spec(0)), 1);
  EXPECT_THAT(ring.compute_loads(), are_within_tolerance());
}

TEST(BalancedKeysTest, BalancesWithZeroCostKeys) {
  const SharedWorkload keys = make_random_workload(200, 1);
  std::vector<float> costs(200);
  for (std::size_t i = 0; i < costs.size(); i += 10) {
    costs[i] = 1;
  }
  const auto keys_with_costs = std::make_shared<Workload>(
      std::vector(keys->points().begin(), keys->points().end()), std::move(costs));
  PolicyRing ring(1, keys_with_costs);
  grow_ring(ring, make_node_spec(keys_with_costs), 4);
  EXPECT_THAT(ring.compute_loads(), are_within_tolerance());
}

TEST(BalancedKeysTest, AddingKeysToLargeListChangesNoPointsOrMetadata) {
  auto keys = make_random_workload(10'000, 1);
  PolicyRing ring(1, keys);
  grow_ring(ring, make_node_spec(keys), 5);
  ring.collect_stats();
  for (int i = 0; i < 20; ++i) {
    keys = copy_with_added_key(*keys, static_cast<Point>(ring.draw_random_index(ring_size)));
    ring.set_workload(keys);
    ring.run_until_stable();
  }
  const PolicyRing::Stats stats = ring.collect_stats();
  EXPECT_EQ(stats.move_count, 0);
  EXPECT_EQ(stats.metadata_update_count, 0);
}

TEST(BalancedKeysTest, BalancesWhenNodesReceiveNewListAtDifferentTimes) {
  const auto keys = make_random_workload(100, 1);
  PolicyRing ring(1, keys);
  grow_ring(ring, make_node_spec(keys), 2);
  // Node 1 gets the new list first. It has 40 more keys, all in the ranges of node 0.
  SharedWorkload new_keys = keys;
  while (new_keys->size() < 140) {
    const auto point = static_cast<Point>(ring.draw_random_index(ring_size));
    new_keys =
        ring.get_layout().ring.owner(point) == 0 ? copy_with_added_key(*new_keys, point) : new_keys;
  }
  ring.set_workload(1, new_keys);
  ring.run_until_stable();
  ring.set_workload(new_keys);
  ring.run_until_stable();
  EXPECT_TRUE(has_fair_key_counts(ring, 140));
}

TEST(BalancedKeysTest, ConvergesWhenKeyListsDifferPermanently) {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    const std::size_t key_count = seed % 2 == 0 ? 20 : 200;
    const auto keys = make_random_workload(key_count, seed);
    PolicyRing ring(seed, keys);
    const std::array<SharedWorkload, 5> key_lists{
        keys, replace_some_keys(*keys, 20, ring), replace_some_keys(*keys, 3, ring),
        make_random_workload(key_count, seed, 1), nullptr};
    const std::uint64_t max_keys = seed % 3 == 0 ? key_count / 4 : 0;
    for (int i = 0; i < 8; ++i) {
      const NodeSpec spec =
          make_node_spec(key_lists.at(ring.draw_random_index(key_lists.size())), 1, max_keys);
      ASSERT_NO_THROW(add_or_remove_node(ring, spec, 4)) << "seed " << seed;
    }
  }
}

TEST(BalancedKeysTest, NoKeyOverflowsWhileAnyNodeHasSpareCapacity) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const auto keys = make_random_workload(200, seed, static_cast<double>(seed % 2));
    PolicyRing ring(seed, keys);
    for (int i = 0; i < 10; ++i) {
      const auto weight = static_cast<double>(1 + ring.draw_random_index(4));
      add_or_remove_node(
          ring, make_node_spec(keys, weight, seed < 4 ? 50 : 10 + ring.draw_random_index(80)), 4);
      bool has_overflow = false;
      bool has_spare_capacity = false;
      const std::vector<std::uint64_t> node_key_counts = ring.count_keys_per_node();
      for (std::size_t node = 0; node < ring.get_node_count(); ++node) {
        has_overflow = has_overflow || node_key_counts[node] > ring.get_node_spec(node).max_keys;
        has_spare_capacity =
            has_spare_capacity || node_key_counts[node] < ring.get_node_spec(node).max_keys;
      }
      ASSERT_FALSE(has_overflow && has_spare_capacity) << "seed " << seed << ", step " << i;
    }
  }
}

TEST(BalancedKeysTest, NodeAtMaxKeysSwapsLowCostForHighCostKeys) {
  int balanced_seed_count = 0;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const auto keys = make_random_workload(200, seed, 1);
    PolicyRing ring(seed, keys);
    grow_ring(ring, make_node_spec(keys, 1, 55), 4);
    EXPECT_THAT(ring.count_keys_per_node(), testing::Each(testing::Le(55))) << "seed " << seed;
    EXPECT_LE(get_max_load(ring), 1.2) << "seed " << seed;
    balanced_seed_count += static_cast<int>(get_max_load(ring) <= 1.1);
  }
  EXPECT_GE(balanced_seed_count, 36);
}

TEST(BalancedKeysTest, SwapsConvergeWithEqualOrDifferentKeyLists) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    const auto keys = make_random_workload(120, seed, 1);
    PolicyRing ring(seed, keys);
    const std::array<SharedWorkload, 4> key_lists{keys, keys, make_random_workload(120, seed, 0.8),
                                                  make_random_workload(115, seed, 1)};
    for (int i = 0; i < 8; ++i) {
      const NodeSpec spec = make_node_spec(key_lists.at(seed % 2 * ring.draw_random_index(4)), 1,
                                           25 + ring.draw_random_index(20));
      ASSERT_NO_THROW(add_or_remove_node(ring, spec, 4)) << "seed " << seed;
    }
  }
}

TEST(BalancedKeysTest, OtherNodesShareRemainderWhenOneIsAtMaxKeys) {
  const auto keys = make_random_workload(1000, 1);
  PolicyRing ring(1, keys);
  grow_ring(ring, make_node_spec(keys, 1, 100), 1);
  grow_ring(ring, make_node_spec(keys), 3);
  EXPECT_EQ(ring.count_keys_per_node().front(), 100);
  EXPECT_LE(std::ranges::max(ring.count_keys_per_node()), 315);
}

TEST(BalancedKeysTest, TakesOverflowKeysFromNodeWithOtherPolicy) {
  const auto keys = make_random_workload(100, 1);
  PolicyRing ring(1, keys);
  grow_ring(ring, make_node_spec(keys), 1);
  grow_ring(ring, {load_policy("random"), 1, 10}, 1);
  EXPECT_THAT(ring.count_keys_per_node(), testing::ElementsAre(90, 10));
  // A node without a key list must not give the overflow keys back to the `random` node.
  EXPECT_NO_THROW(grow_ring(ring, make_node_spec(nullptr), 1));
  EXPECT_LE(ring.count_keys_per_node()[1], 10);
}

}  // namespace
}  // namespace hashring::test
