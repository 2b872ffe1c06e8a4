#include <hashring/errors.h>

#include "policy_helpers.h"
#include "test_support/matchers.h"

namespace hashring::test {
namespace {

TEST(RandomPolicyTest, PointCountIsReplicasTimesWeightAndAtLeastOne) {
  PolicyRing ring(1);
  ring.add_nodes({load_policy("random")});
  ring.add_nodes({load_policy("random"), 2.5});
  ring.add_nodes({load_policy("random", {{"replicas", "160"}})});
  ring.add_nodes({load_policy("random"), 0.001});
  ring.run_until_stable();
  EXPECT_EQ(ring.count_replicas(0), 16);
  EXPECT_EQ(ring.count_replicas(1), 40);
  EXPECT_EQ(ring.count_replicas(2), 160);
  EXPECT_EQ(ring.count_replicas(3), 1);
  EXPECT_EQ(ring.collect_stats().move_count, 0);
}

TEST(RandomPolicyTest, CapsPointCountAtMaxPoints) {
  const Layout layout{.peers = {Peer{.weight = 1000}}};
  EXPECT_EQ(load_policy("random", {{"replicas", "1024"}})->compute_points({layout, 0}).size(),
            100'000);
}

TEST(RandomPolicyTest, KeepsExistingPointsWhenWeightChanges) {
  const auto policy = load_policy("random");
  PolicyRing ring(1);
  grow_ring(ring, {policy}, 2);
  const std::vector<Point> initial_points = policy->compute_points(ring.make_context(0));
  EXPECT_NE(initial_points, policy->compute_points(ring.make_context(1)));
  ring.set_weight(0, 2);
  ring.run_until_stable();
  EXPECT_EQ(ring.count_replicas(0), 32);
  EXPECT_THAT(policy->compute_points(ring.make_context(0)), testing::IsSupersetOf(initial_points));
  ring.set_weight(0, 1);
  EXPECT_EQ(policy->compute_points(ring.make_context(0)), initial_points);
}

TEST(RandomPolicyTest, SkipsOccupiedPoint) {
  const auto policy = load_policy("random");
  Layout layout{.peers = {Peer{}, Peer{}}};
  const Point occupied_point = policy->compute_points({layout, 1}).front();
  layout.ring = Ring({{occupied_point, 0}});
  EXPECT_THAT(policy->compute_points({layout, 1}),
              testing::AllOf(testing::SizeIs(16), testing::Not(testing::Contains(occupied_point))));
}

TEST(PolicySettingsTest, RejectsInvalidValuesAndUnknownNames) {
  EXPECT_THAT([] { load_policy("random", {{"replicas", "0"}}); },
              throws_with_message<ConfigError>("replicas"));
  EXPECT_THAT([] { load_policy("random", {{"points", "9"}}); },
              throws_with_message<ConfigError>("points"));
  EXPECT_THAT([] { load_policy("balanced", {{"replicas", "9"}}); },
              throws_with_message<ConfigError>("replicas"));
}

}  // namespace
}  // namespace hashring::test
