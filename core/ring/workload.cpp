#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/workload.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace hashring {
namespace {

void sort_by_point(std::vector<Point>& points, std::vector<float>& costs) {
  std::vector<std::pair<Point, float>> keys(points.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    keys[i] = {points[i], costs[i]};
  }
  std::ranges::sort(keys);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    std::tie(points[i], costs[i]) = keys[i];
  }
}

}  // namespace

Workload::Workload(std::vector<Point> points, std::vector<float> costs)
    : points_(std::move(points)) {
  if (!costs.empty() && costs.size() != points_.size()) {
    throw ConfigError(
        fmt::format("a workload needs one cost for each point, but has {} points and {} costs",
                    points_.size(), costs.size()));
  }
  for (const float cost : costs) {
    if (!std::isfinite(cost) || cost < 0) {
      throw ConfigError(
          fmt::format("a key's cost is {}; expected a finite, non-negative number", cost));
    }
  }
  const bool is_sorted = std::ranges::is_sorted(points_);
  // If all costs are equal, each key counts as 1 and no prefix sums are stored.
  if (std::ranges::adjacent_find(costs, std::not_equal_to()) == costs.end()) {
    if (!is_sorted) {
      std::ranges::sort(points_);
    }
    return;
  }
  if (!is_sorted) {
    sort_by_point(points_, costs);
  }
  cost_prefix_sums_.reserve(costs.size() + 1);
  cost_prefix_sums_.push_back(0);
  for (const float cost : costs) {
    cost_prefix_sums_.push_back(cost_prefix_sums_.back() + cost);
  }
}

}  // namespace hashring
