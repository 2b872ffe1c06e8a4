#pragma once

#include <hashring/types.h>

#include <algorithm>
#include <iterator>
#include <span>
#include <vector>

namespace hashring {

/// Returns the points to publish to legacy nodes for a member: `points`, plus each point of
/// `mirrored` whose range overlaps a claim in `draining`. A legacy node takes over a range as soon
/// as its point disappears, so the point must stay until the work has ended. Every list is sorted.
inline std::vector<Point> compute_mirror_points(std::span<const Point> points,
                                                std::span<const Point> mirrored,
                                                std::span<const Claim> draining) {
  std::vector<Point> candidates;
  std::ranges::set_union(points, mirrored, std::back_inserter(candidates));
  std::vector<Point> result(points.begin(), points.end());
  for (const Claim& claim : candidates.empty() ? std::span<const Claim>() : draining) {
    // The claim begins in the range of the point before `next_point`, wrapping around the ring.
    const auto next_point = std::ranges::upper_bound(candidates, claim.range.first);
    result.push_back(next_point == candidates.begin() ? candidates.back() : *std::prev(next_point));
    result.insert(result.end(), next_point, std::ranges::upper_bound(candidates, claim.range.last));
  }
  std::ranges::sort(result);
  result.erase(std::unique(result.begin(), result.end()), result.end());
  return result;
}

}  // namespace hashring
