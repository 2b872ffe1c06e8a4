#include <hashring/layout.h>
#include <hashring/ring.h>

#include <functional>

#include "ring/ranges.h"
#include "test_support/property.h"

namespace hashring::test {
namespace {

constexpr std::uint32_t node_count = 4;

/// Generates points that are often at an end of the ring or in a dense cluster, so that replicas
/// collide and lookup buckets hold many replicas.
rc::Gen<Point> make_point_generator() {
  return rc::gen::oneOf(rc::gen::element<Point>(0, 1, last_point - 1, last_point),
                        rc::gen::inRange<Point>(1U << 31U, (1U << 31U) + 12),
                        rc::gen::resize(100, rc::gen::arbitrary<Point>()));
}

std::vector<Replica> generate_replicas() {
  return *rc::gen::nonEmpty(rc::gen::container<std::vector<Replica>>(rc::gen::construct<Replica>(
      make_point_generator(), rc::gen::resize(100, rc::gen::inRange(0U, node_count)))));
}

/// Returns each replica's point and its two neighbours, both ends of the ring, and a random point.
std::vector<Point> make_probe_points(const std::vector<Replica>& replicas) {
  std::vector<Point> probes{0, last_point, *make_point_generator()};
  for (const Replica& replica : replicas) {
    probes.insert(probes.end(), {replica.point - 1, replica.point, replica.point + 1});
  }
  return probes;
}

/// The reference for `Ring::owner`: returns the node of the nearest replica at or before `point`.
/// Among replicas on the same point, the highest node index is chosen.
std::uint32_t find_reference_owner(const std::vector<Replica>& replicas, Point point) {
  return std::ranges::min(replicas, {},
                          [&](const Replica& replica) {
                            return std::pair(static_cast<Point>(point - replica.point),
                                             ~replica.node);
                          })
      .node;
}

bool contains_point(std::span<const Range> ranges, Point point) {
  return std::ranges::any_of(ranges, [&](Range range) { return range.contains(point); });
}

/// Returns the token of the claim that contains `point`, or 0 if there is none.
Token find_token(std::span<const Claim> claims, Point point) {
  const auto found =
      std::ranges::find_if(claims, [&](const Claim& claim) { return claim.range.contains(point); });
  return found == claims.end() ? 0 : found->token;
}

TEST(Ring, AssignsRangeFromEachReplicaToNextWithWraparound) {
  const Ring ring({{1'000'000'000, 0}, {2'000'000'000, 1}});
  EXPECT_EQ(ring.ranges(0), (std::vector<Range>{{1'000'000'000, 1'999'999'999}}));
  EXPECT_EQ(ring.ranges(1), (std::vector<Range>{{0, 999'999'999}, {2'000'000'000, last_point}}));
  EXPECT_EQ(ring.owner(4'211'111'929), 1U);
}

TEST(Ring, SingleReplicaOwnsWholeRing) {
  for (const Point point : {Point{0}, Point{77}, last_point}) {
    const Ring ring({{point, 0}});
    EXPECT_EQ(ring.ranges(0), (std::vector<Range>{{0, last_point}}));
    EXPECT_EQ(ring.length(0), ring_size);
  }
}

TEST(Ring, EmptyRingHasNoRangesOrOwner) {
  EXPECT_TRUE(Ring().ranges(0).empty());
  EXPECT_FALSE(Layout().owner(5));
}

TEST(Ring, OwnerAndRangesMatchLinearSearch) {
  check_property([] {
    const std::vector<Replica> replicas = generate_replicas();
    const Ring ring(replicas);
    for (const Point point : make_probe_points(replicas)) {
      const std::uint32_t owner = find_reference_owner(replicas, point);
      RC_ASSERT(ring.owner(point) == owner);
      for (std::uint32_t node = 0; node < node_count; ++node) {
        RC_ASSERT(contains_point(ring.ranges(node), point) == (node == owner));
      }
    }
  });
}

TEST(Ring, RangesIfAddedMatchesRingWithNewNode) {
  check_property([] {
    std::vector<Replica> replicas =
        *rc::gen::arbitrary<bool>() ? generate_replicas() : std::vector<Replica>();
    const Ring original_ring(replicas);
    std::vector<Point> points = *rc::gen::container<std::vector<Point>>(make_point_generator());
    for (const Replica& replica : original_ring.replicas()) {
      std::erase(points, replica.point);
    }
    for (const Point point : points) {
      replicas.push_back({point, node_count});
    }
    RC_ASSERT(original_ring.ranges_if_added(points) == Ring(replicas).ranges(node_count));
  });
}

TEST(Ring, SharesEqualTotalRangeSizes) {
  check_property([] {
    const Ring ring(generate_replicas());
    const std::vector<std::uint64_t> shares = ring.shares(node_count);
    RC_ASSERT(std::ranges::fold_left(shares, std::uint64_t{0}, std::plus()) == ring_size);
    for (std::uint32_t node = 0; node < node_count; ++node) {
      const std::vector<Range> ranges = ring.ranges(node);
      RC_ASSERT(merge_ranges(ranges) == ranges);
      std::uint64_t point_count = 0;
      for (const Range range : ranges) {
        point_count += range.size();
      }
      RC_ASSERT(point_count == shares[node]);
    }
  });
}

TEST(Ranges, SplitClaimsPartitionsByMaskAndKeepsTokens) {
  check_property([] {
    const std::vector<Replica> claim_replicas = generate_replicas();
    std::vector<Replica> all_replicas = generate_replicas();
    const std::vector<Range> mask = Ring(all_replicas).ranges(0);
    all_replicas.append_range(claim_replicas);
    std::vector<Claim> claims;
    for (const Range range : Ring(claim_replicas).ranges(0)) {
      claims.push_back({range, claims.size() + 1});
    }
    const SplitClaims parts = split_claims(claims, mask);
    for (const Point point : make_probe_points(all_replicas)) {
      const Token token = find_token(claims, point);
      RC_ASSERT(find_token(parts.inside, point) == (contains_point(mask, point) ? token : 0));
      RC_ASSERT(find_token(parts.outside, point) == (contains_point(mask, point) ? 0 : token));
    }
  });
}

TEST(NodeName, ParsesHostAndPidOfMemberAndLegacyIds) {
  const NodeName member_name("db-1.example:42:0badf00d");
  EXPECT_EQ(member_name.id(), "db-1.example:42:0badf00d");
  EXPECT_EQ(member_name.process(), "db-1.example:42");
  EXPECT_EQ(member_name.host(), "db-1.example");
  EXPECT_EQ(member_name.pid(), "42");
  EXPECT_EQ(NodeName("mbp.local:80721").process(), "mbp.local:80721");
  EXPECT_EQ(NodeName(std::string(300, 'h') + ":7").pid(), "7");
  EXPECT_FALSE(NodeName());
}

}  // namespace
}  // namespace hashring::test
