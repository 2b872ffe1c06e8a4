// The `balanced` module. This file decides when a node rebalances; planner.h explains how.

#include <hashring/module.h>
#include <hashring/weighting.h>

#include <algorithm>

#include "cluster_load.h"
#include "load_report.h"
#include "planner.h"
#include "rebalance_rank.h"

namespace hashring::balanced {
namespace {

using namespace std::chrono_literals;

/// Rebalancing waits this long, so that a node that restarts can take back its previous ranges.
constexpr Duration rebalance_debounce = 2s;
/// Taking overflow keys waits only long enough for a burst of changes to arrive.
constexpr Duration overflow_debounce = 100ms;
/// The delay between consecutive ranks, in which one node's update can reach the next node.
constexpr Duration delay_per_rank = 20ms;
/// `delay_per_rank` shrinks while a node's rebalancing is deferred, and is halved after this time.
/// Continuous changes therefore cannot defer a node forever.
constexpr Duration rank_delay_halving_time = 30s;

/// Returns the remainder of `debounce`, plus the stagger delay for `rank`.
Duration compute_delay(const PlacementContext& context, Duration debounce, int rank) {
  const Duration stagger_delay = rank * delay_per_rank * rank_delay_halving_time.count() /
                                 (rank_delay_halving_time + context.deferred_time).count();
  return std::max(debounce - context.deferred_time, Duration::zero()) + stagger_delay;
}

class BalancedPolicy final : public WeightingPolicy {
 public:
  // This runs after every change, so it uses only the load reports. It returns a delay whenever a
  // move is possible; `compute_points` then measures the keys, and may change nothing.
  std::optional<Duration> get_rebalance_delay(const PlacementContext& context) const override {
    const ClusterLoad cluster(context.layout);
    const NodeLoad& self = cluster.nodes[context.self_index];
    const RebalanceRank rank(context, cluster);
    if (!self.has_ranges) {
      return compute_delay(context, Duration::zero(), rank.taking_rank);
    }
    // Take the overflow keys that another node reports.
    const bool has_capacity = self.report.kind == LoadReport::Kind::has_capacity;
    if (has_capacity && rank.has_overflowing_node) {
      return compute_delay(context, overflow_debounce, rank.taking_rank + 1);
    }
    // Take slices, or swap keys.
    const bool can_gain_load =
        self.report.can_take_work() || self.report.kind == LoadReport::Kind::at_max_keys;
    if (can_gain_load && self.get_min_load() < cluster.target_load &&
        is_imbalanced(self.get_min_load(), rank.max_other_load)) {
      return compute_delay(context, rebalance_debounce, rank.taking_rank + 1);
    }
    // Give ranges to passive nodes, or split a range. The offset of half a rank avoids a conflict
    // with a node that takes work.
    if (self.get_max_load() > 1 + load_tolerance &&
        (rank.has_underloaded_passive_node || self.report.has_key_list())) {
      return compute_delay(context, rebalance_debounce, rank.giving_rank) + (delay_per_rank / 2);
    }
    // Check for overflow keys on passive nodes, which do not report them.
    if (has_capacity && rank.has_passive_node_with_max_keys) {
      return compute_delay(context, rebalance_debounce, rank.taking_rank + 1);
    }
    return std::nullopt;
  }

  std::vector<Point> compute_points(const PlacementContext& context) const override {
    return plan_points(context);
  }

  std::uint64_t get_metadata(const PlacementContext& context) const override {
    return make_load_report(context).to_metadata();
  }
};

}  // namespace
}  // namespace hashring::balanced

HASHRING_MODULE(hashring::WeightingPolicy, hashring::balanced::BalancedPolicy,
                "Keeps every node within 5% of its fair share, with little movement")
