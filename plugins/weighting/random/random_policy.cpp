#include <hashring/module.h>
#include <hashring/weighting.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <unordered_set>

namespace hashring {
namespace {

/// A node's points are the first unoccupied ones in the random sequence of its seed, so a weight
/// change either only adds points or only removes them.
class RandomPolicy final : public WeightingPolicy {
 public:
  explicit RandomPolicy(const ModuleContext& context) {
    context.settings.allow_only({"replicas"});
    replicas_per_weight_ =
        static_cast<double>(context.settings.integer("replicas", 1, 1024).value_or(16));
  }

  std::optional<Duration> get_rebalance_delay(const PlacementContext& context) const override {
    const auto point_count =
        std::ranges::count(context.layout.ring.replicas(), context.self_index, &Replica::node);
    if (static_cast<std::size_t>(point_count) == get_target_point_count(context)) {
      return std::nullopt;
    }
    return Duration::zero();
  }

  std::vector<Point> compute_points(const PlacementContext& context) const override {
    const Ring& ring = context.layout.ring;
    const std::size_t target_count = get_target_point_count(context);
    std::mt19937_64 generator(context.seed);
    std::unordered_set<Point> drawn_points;
    std::vector<Point> points;
    while (points.size() < target_count) {
      const auto point = static_cast<Point>(generator());
      const bool is_occupied = !ring.empty() && ring.replicas()[ring.find(point)].point == point &&
                               ring.owner(point) != context.self_index;
      if (!is_occupied && drawn_points.insert(point).second) {
        points.push_back(point);
      }
    }
    return points;
  }

 private:
  std::size_t get_target_point_count(const PlacementContext& context) const {
    const double weight = context.layout.peers[context.self_index].weight;
    return static_cast<std::size_t>(
        std::clamp<double>(std::round(replicas_per_weight_ * weight), 1, max_points));
  }

  double replicas_per_weight_;
};

}  // namespace
}  // namespace hashring

HASHRING_MODULE(hashring::WeightingPolicy, hashring::RandomPolicy,
                "Random points, 16 for each unit of weight, as in redis-hashring")
