#include "give_ranges.h"

#include <algorithm>
#include <optional>
#include <vector>

namespace hashring::balanced {
namespace {

/// A point of this node, and the effect of removing it.
struct DropOption {
  Point point = 0;
  /// Zero if the predecessor is this node.
  WorkAmount dropped_work;
  /// The predecessor's adjusted load after the removal.
  double predecessor_load = 0;
};

/// Returns the points whose removal moves no key, or leaves the predecessor below `load_ceiling`
/// and within its `max-keys`.
std::vector<DropOption> find_drop_options(const PlanState& plan, double load_ceiling) {
  std::vector<DropOption> options;
  for (const Point point : plan.candidate.get_points()) {
    const std::uint32_t predecessor = plan.candidate.get_predecessor(point);
    const WorkAmount work = predecessor == plan.self_index
                                ? WorkAmount{}
                                : plan.cost_index.get_work(plan.candidate.get_arc(point));
    const double added_load = work.share / plan.get_fair_share(predecessor);
    const double predecessor_load =
        plan.get_adjusted_load(predecessor, plan.get_recipient_load(predecessor) + added_load);
    if (work.key_count == 0 || (predecessor_load < load_ceiling &&
                                work.key_count <= plan.get_recipient_capacity(predecessor))) {
      options.push_back({point, work, predecessor_load});
    }
  }
  return options;
}

/// Among the drop options that satisfy `is_eligible`, removes the point of the one with the lowest
/// `get_score`. Returns false if there is none.
template <typename IsEligible, typename GetScore>
bool drop_best_range(PlanState& plan, double load_ceiling, IsEligible is_eligible,
                     GetScore get_score) {
  std::vector<DropOption> options = find_drop_options(plan, load_ceiling);
  std::erase_if(options,
                [&](const DropOption& option) { return !is_eligible(option.dropped_work); });
  if (options.empty()) {
    return false;
  }
  plan.candidate.remove_point(std::ranges::min(options, {}, get_score).point);
  return true;
}

/// Returns whether this node may add a point. If it has its maximum number of points, this first
/// removes one whose range has no keys, and returns false if there is none.
bool try_reserve_point(PlanState& plan) {
  const std::vector<Point>& points = plan.candidate.get_points();
  if (points.size() < plan.get_max_point_count()) {
    return true;
  }
  const auto unused_point = std::ranges::find_if(points, [&](Point point) {
    return plan.cost_index.get_work(plan.candidate.get_arc(point)).key_count == 0;
  });
  if (unused_point == points.end()) {
    return false;
  }
  plan.candidate.remove_point(*unused_point);
  return true;
}

}  // namespace

void give_ranges_to_passive_nodes(PlanState& plan) {
  const std::vector<Point> initial_points = plan.candidate.get_points();
  for (const Point point : initial_points) {
    const std::uint32_t recipient = plan.candidate.get_predecessor(point);
    const double recipient_load = plan.get_recipient_load(recipient);
    const double load_gap = plan.get_self_load() - recipient_load;
    if (recipient == plan.self_index || !plan.get_report(recipient).is_passive() ||
        load_gap <= load_tolerance) {
      continue;
    }
    // Neither load may cross the other, or cross 1.
    const double max_share = std::min({plan.get_equalizing_share(load_gap, recipient),
                                       (plan.get_self_load() - 1) * plan.get_self_fair_share(),
                                       (1 - recipient_load) * plan.get_fair_share(recipient)});
    const Arc arc = plan.candidate.get_arc(point);
    const Arc prefix = plan.cost_index.find_longest_prefix(
        arc, {max_share, plan.get_recipient_capacity(recipient)});
    const double prefix_share = plan.cost_index.get_work(prefix).share;
    if (prefix_share > 0) {
      if (prefix.length < arc.length) {
        plan.candidate.add_point(static_cast<Point>(point + prefix.length));
      }
      plan.candidate.remove_point(point);
      plan.moved_load +=
          prefix_share / std::min(plan.get_self_fair_share(), plan.get_fair_share(recipient));
    }
  }
}

void split_range_before_high_cost_key(PlanState& plan) {
  const double fair_share = plan.get_self_fair_share();
  // Other nodes can take a suffix up to this share without a split.
  const double max_movable_share = fair_share * std::max(load_tolerance, plan.get_self_load() - 1);
  const std::vector<Point> initial_points = plan.candidate.get_points();
  for (const Point point : initial_points) {
    const Arc arc = plan.candidate.get_arc(point);
    const std::optional<Suffix> suffix = plan.cost_index.find_shortest_suffix(arc);
    if (!suffix || suffix->work.share <= max_movable_share) {
      continue;
    }
    WorkAmount blocked_work = plan.cost_index.get_work(arc);
    blocked_work -= suffix->work;
    // This is the cost of the suffix divided by the mean cost of the blocked keys.
    const double cost_ratio =
        suffix->work.share * static_cast<double>(blocked_work.key_count) / blocked_work.share;
    if (blocked_work.share >= min_moved_load * fair_share && cost_ratio > 1 + load_tolerance &&
        try_reserve_point(plan)) {
      plan.candidate.add_point(suffix->start);
      plan.moved_load += blocked_work.share / fair_share;
      return;
    }
  }
}

bool drop_excess_load(PlanState& plan, double load_ceiling) {
  const auto has_cost = [](WorkAmount work) { return work.share > 0; };
  while (plan.get_adjusted_self_load() >= load_ceiling) {
    if (!drop_best_range(plan, load_ceiling, has_cost, &DropOption::predecessor_load)) {
      return false;
    }
  }
  return true;
}

bool drop_excess_keys(PlanState& plan, double load_ceiling) {
  const auto has_keys = [](WorkAmount work) { return work.key_count != 0; };
  const auto get_share_per_key = [](const DropOption& option) {
    return option.dropped_work.get_share_per_key();
  };
  while (plan.get_self_spare_capacity() < 0) {
    if (!drop_best_range(plan, load_ceiling, has_keys, get_share_per_key)) {
      return false;
    }
  }
  return true;
}

bool drop_excess_point(PlanState& plan, double load_ceiling, WorkAmount max_work) {
  if (plan.candidate.get_points().size() <= plan.get_max_point_count()) {
    return true;
  }
  const auto is_within_max = [&](WorkAmount work) { return work.is_within(max_work); };
  const auto get_share = [](const DropOption& option) { return option.dropped_work.share; };
  return drop_best_range(plan, load_ceiling, is_within_max, get_share);
}

}  // namespace hashring::balanced
