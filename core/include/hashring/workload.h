#pragma once

#include <hashring/export.h>
#include <hashring/types.h>

#include <cstddef>
#include <span>
#include <vector>

namespace hashring {

/// The existing keys, as points with costs, so that a policy can balance load instead of range
/// sizes. It uses 4 bytes for each key, or 12 if the costs differ. Immutable, and therefore
/// thread-safe.
class HASHRING_EXPORT Workload {
 public:
  /// `points` may be in any order; construction takes linear time if they are sorted. `costs` has
  /// the same size, or is empty for a cost of 1 each. Only the ratios of costs matter, so equal
  /// costs become 1 each. Throws `ConfigError` if a cost is negative or not finite, or if the sizes
  /// differ.
  explicit Workload(std::vector<Point> points, std::vector<float> costs = {});

  std::size_t size() const { return points_.size(); }

  /// Returns the point of each key, sorted.
  std::span<const Point> points() const { return points_; }

  /// Returns the total cost of the first `count` entries of `points()`. `count` is from 0 to
  /// `size()`.
  double cost_of_first(std::size_t count) const {
    return cost_prefix_sums_.empty() ? static_cast<double>(count) : cost_prefix_sums_[count];
  }

 private:
  std::vector<Point> points_;
  std::vector<double> cost_prefix_sums_;
};

}  // namespace hashring
