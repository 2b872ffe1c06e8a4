#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "node/snapshot.h"
#include "test_support/property.h"

namespace hashring::test {
namespace {

/// Often generates an end of the ring, or a point near the bucket boundary at 2^31, so that several
/// claims share a bucket.
rc::Gen<Point> make_point_generator() {
  return rc::gen::oneOf(
      rc::gen::element<Point>(0, 1, last_point - 1, last_point),
      rc::gen::resize(100, rc::gen::inRange<Point>((1U << 31U) - 6, (1U << 31U) + 6)),
      rc::gen::resize(100, rc::gen::arbitrary<Point>()));
}

/// Divides the ring at random points, and returns a random subset of the ranges as claims.
std::vector<Claim> generate_claims() {
  std::set<std::uint64_t> boundaries{0, ring_size};
  boundaries.insert_range(*rc::gen::container<std::vector<Point>>(make_point_generator()));
  std::vector<Claim> claims;
  for (const auto [begin, end] : boundaries | std::views::pairwise) {
    if (*rc::gen::arbitrary<bool>()) {
      claims.push_back(
          {{static_cast<Point>(begin), static_cast<Point>(end - 1)}, claims.size() + 1});
    }
  }
  return claims;
}

Token find_token_by_linear_search(const std::vector<Claim>& claims, Point point) {
  const auto match =
      std::ranges::find_if(claims, [&](const Claim& claim) { return claim.range.contains(point); });
  return match == claims.end() ? 0 : match->token;
}

TEST(OwnershipTest, LookupsMatchLinearSearchOfClaims) {
  check_property([] {
    const std::vector<Claim> claims = generate_claims();
    std::vector<Point> points{0, last_point, *make_point_generator()};
    for (const Claim& claim : claims) {
      const auto [first, last] = claim.range;
      points.insert(points.end(), {first - 1, first, std::midpoint(first, last), last, last + 1});
    }

    const Ownership ownership(claims);
    const auto batch_results = std::make_unique<bool[]>(points.size());
    ownership.contains(points, {batch_results.get(), points.size()});
    for (std::size_t i = 0; i < points.size(); ++i) {
      const Token expected_token = find_token_by_linear_search(claims, points[i]);
      RC_ASSERT(ownership.get_token(points[i]) == expected_token);
      RC_ASSERT(ownership.contains(points[i]) == (expected_token != 0));
      RC_ASSERT(batch_results[i] == (expected_token != 0));
    }
  });
}

}  // namespace
}  // namespace hashring::test
