#include "planner.h"

#include <algorithm>

#include "give_ranges.h"
#include "plan_state.h"
#include "take_ranges.h"

namespace hashring::balanced {
namespace {

/// Returns the points for a ring in which no other node has any: this node's current points, or
/// evenly spaced ones if the ring is empty.
std::vector<Point> plan_single_node_points(const PlacementContext& context) {
  const Ring& ring = context.layout.ring;
  std::vector<Point> points;
  if (ring.empty()) {
    for (std::uint32_t i = 0; i < slices_per_fair_share; ++i) {
      points.push_back(
          static_cast<Point>(context.seed + (i * (ring_size / slices_per_fair_share))));
    }
  }
  for (const Replica& replica : ring.replicas()) {
    points.push_back(replica.point);
  }
  return points;
}

/// Returns the last point of the longest range, where a replica takes almost no work. A member must
/// have a replica even if there is no work for it to take.
Point find_placeholder_point(const PlanState& plan) {
  Arc longest_arc;
  for (const Replica& replica : plan.other_nodes.ring.replicas()) {
    longest_arc =
        std::ranges::max(longest_arc, plan.candidate.get_arc(replica.point), {}, &Arc::length);
  }
  return static_cast<Point>(longest_arc.start + longest_arc.length - 1);
}

}  // namespace

std::vector<Point> plan_points(const PlacementContext& context) {
  const OtherNodes other_nodes(context);
  if (other_nodes.ring.empty()) {
    return plan_single_node_points(context);
  }
  PlanState plan(context, other_nodes);
  take_overflow_keys(plan);
  const std::vector<Point> points_before_balancing = plan.candidate.get_points();
  take_slices(plan);
  swap_for_high_cost_keys(plan);
  if (!plan.is_joining && plan.moved_load == 0 && plan.get_self_load() > 1 + load_tolerance) {
    give_ranges_to_passive_nodes(plan);
    split_range_before_high_cost_key(plan);
  }
  if (plan.candidate.get_points().empty()) {
    return {find_placeholder_point(plan)};
  }
  const bool should_publish = plan.is_joining || plan.moved_load >= min_moved_load;
  return should_publish ? plan.candidate.get_points() : points_before_balancing;
}

}  // namespace hashring::balanced
