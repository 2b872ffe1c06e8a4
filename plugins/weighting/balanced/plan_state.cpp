#include "plan_state.h"

#include <cmath>

namespace hashring::balanced {
namespace {

/// A node whose weight is above the mean may have proportionally more points.
constexpr double max_points_at_mean_weight = 64;

}  // namespace

PlanState::PlanState(const PlacementContext& context, const OtherNodes& fixed_nodes)
    : peers(context.layout.peers),
      self_index(context.self_index),
      other_nodes(fixed_nodes),
      cluster(context.layout),
      cost_index(context.workload),
      candidate(context, other_nodes, cost_index),
      is_joining(candidate.get_points().empty()),
      load_discrepancies_(peers.size()) {
  // A node joins only once, so it can rely on its own key list without causing an oscillation.
  if (is_joining) {
    return;
  }
  for (std::uint32_t node = 0; node < peers.size(); ++node) {
    if (node != self_index) {
      const NodeLoad& reported = cluster.nodes[node];
      const double measured_load = get_load(node);
      load_discrepancies_[node] = measured_load - std::clamp(measured_load, reported.get_min_load(),
                                                             reported.get_max_load());
    }
  }
}

bool PlanState::has_load_discrepancy(std::uint32_t node) const {
  return get_report(node).has_key_list() && std::abs(load_discrepancies_[node]) > load_epsilon;
}

std::int64_t PlanState::get_spare_capacity(std::uint32_t node) const {
  const std::uint64_t max_keys = std::min<std::uint64_t>(peers[node].limit, unlimited_keys);
  if (max_keys == 0 || !cost_index.has_key_list()) {
    return unlimited_keys;
  }
  return static_cast<std::int64_t>(max_keys) - candidate.get_work(node).key_count;
}

std::int64_t PlanState::get_recipient_capacity(std::uint32_t node) const {
  // A passive node does not report that it is full, so one node could keep filling it while another
  // keeps taking its overflow keys. It therefore gets only as many keys as overflow on this node.
  if (get_report(node).is_passive() && peers[node].limit > 0) {
    return std::min(get_spare_capacity(node), -get_self_spare_capacity());
  }
  return get_spare_capacity(node);
}

std::size_t PlanState::get_max_point_count() const {
  const double weight_over_mean = get_self_fair_share() * static_cast<double>(peers.size());
  return static_cast<std::size_t>(max_points_at_mean_weight * std::max(1.0, weight_over_mean));
}

}  // namespace hashring::balanced
