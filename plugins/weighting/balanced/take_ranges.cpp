#include "take_ranges.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <tuple>
#include <utility>

#include "give_ranges.h"

namespace hashring::balanced {
namespace {

/// The score penalty for each of this node's ranges that already has the same successor node.
constexpr double repeated_successor_penalty = 0.1;
/// Once a node has started taking slices, it continues until its load is this close to its donors'
/// loads. That is well inside the tolerance band, so a small change does not start another move.
constexpr double target_load_gap = 0.02;
/// A slice may always take this much of a donor's load, even if that leaves the donor below 1.
constexpr double max_donor_undershoot = 0.04;
/// A key whose cost exceeds a slice moves only if that lowers the peak load by this fraction.
constexpr double min_peak_reduction = 0.02;
/// These bound the search for swaps: the donors that yield none, and the suffixes tried per donor.
constexpr std::size_t max_failed_swap_donors = 12;
constexpr std::size_t max_swap_suffixes = 12;

/// While `should_continue()`, calls `try_take(donor)` for the other node with the highest positive
/// `get_priority(node)`. A donor for which `try_take` returns false is not tried again.
template <typename GetPriority, typename ShouldContinue, typename TryTake>
void take_from_donors(const PlanState& plan, GetPriority get_priority,
                      ShouldContinue should_continue, TryTake try_take) {
  std::vector<std::pair<double, std::uint32_t>> donor_heap;
  for (std::uint32_t node = 0; node < plan.peers.size(); ++node) {
    if (node != plan.self_index && get_priority(node) > 0) {
      donor_heap.emplace_back(get_priority(node), node);
    }
  }
  std::ranges::make_heap(donor_heap);
  while (!donor_heap.empty() && should_continue()) {
    std::ranges::pop_heap(donor_heap);
    const std::uint32_t donor = donor_heap.back().second;
    donor_heap.pop_back();
    if (try_take(donor) && get_priority(donor) > 0) {
      donor_heap.emplace_back(get_priority(donor), donor);
      std::ranges::push_heap(donor_heap);
    }
  }
}

/// Returns the best suffix within `max_work` among the ranges of `donor`. Sizes are shares, or key
/// counts if `max_work.share` is unlimited. The criteria, in order of precedence, are:
///
///   1. The suffix's size, up to half of `max_work`. All larger suffixes are equally good.
///   2. If this node has its maximum number of points: whether the suffix extends one of its
///      ranges, which makes the point that started that range redundant.
///   3. The size of the donor's range, reduced if its successor already follows ranges of this
///      node. If that successor crashed, this node would inherit work at each of those ranges.
std::optional<Suffix> find_best_slice(const PlanState& plan, std::uint32_t donor,
                                      WorkAmount max_work) {
  const auto get_size = [&](WorkAmount work) {
    return max_work.share == unlimited ? static_cast<double>(work.key_count) : work.share;
  };
  const double sufficient_size = get_size(max_work) / 2;
  const bool has_max_points = plan.candidate.get_points().size() >= plan.get_max_point_count();
  std::optional<Suffix> best_suffix;
  std::tuple best_score{0.0, false, 0.0};
  for (const Point point : plan.other_nodes.points_by_node[donor]) {
    const Arc arc = plan.candidate.get_arc(point);
    const std::uint32_t successor = plan.candidate.get_successor(arc);
    const bool saves_point = has_max_points && successor == plan.self_index;
    const double range_score =
        get_size(plan.cost_index.get_work(arc)) /
        (1 + (repeated_successor_penalty * plan.candidate.count_ranges_with_successor(successor)));
    // Skip the search for a suffix if even one of sufficient size would not have the best score.
    if (std::tuple{sufficient_size, saves_point, range_score} <= best_score) {
      continue;
    }
    if (const auto suffix = plan.cost_index.find_longest_suffix(arc, max_work)) {
      const std::tuple score{std::min(get_size(suffix->work), sufficient_size), saves_point,
                             range_score};
      if (score > best_score) {
        best_suffix = suffix;
        best_score = score;
      }
    }
  }
  return best_suffix;
}

/// Returns the suffix of `donor` with the lowest nonzero cost that fits this node's spare capacity.
std::optional<Suffix> find_lowest_cost_suffix(const PlanState& plan, std::uint32_t donor) {
  std::optional<Suffix> best_suffix;
  for (const Point point : plan.other_nodes.points_by_node[donor]) {
    const auto suffix = plan.cost_index.find_shortest_suffix(plan.candidate.get_arc(point));
    if (suffix && suffix->work.key_count <= plan.get_self_spare_capacity() &&
        (!best_suffix || suffix->work.share < best_suffix->work.share)) {
      best_suffix = suffix;
    }
  }
  return best_suffix;
}

/// Returns suffixes of `donor`, each within `max_share`, whose mean key cost is above this node's.
/// The highest mean cost comes first.
std::vector<Suffix> find_high_cost_suffixes(const PlanState& plan, std::uint32_t donor,
                                            double max_share) {
  const WorkAmount self_work = plan.candidate.get_work(plan.self_index);
  std::vector<Suffix> suffixes;
  for (const Point point : plan.other_nodes.points_by_node[donor]) {
    const Arc arc = plan.candidate.get_arc(point);
    for (std::int64_t max_keys = 1; max_keys <= self_work.key_count; max_keys *= 2) {
      const auto suffix = plan.cost_index.find_longest_suffix(arc, {max_share, max_keys});
      // A suffix with at most half of `max_keys` was already found by the previous iteration.
      if (suffix && 2 * suffix->work.key_count > max_keys &&
          suffix->work.get_share_per_key() > self_work.get_share_per_key() * (1 + load_tolerance)) {
        suffixes.push_back(*suffix);
      }
    }
  }
  std::ranges::stable_sort(suffixes, std::greater(),
                           [](const Suffix& suffix) { return suffix.work.get_share_per_key(); });
  suffixes.resize(std::min(suffixes.size(), max_swap_suffixes));
  return suffixes;
}

/// Returns the number of overflow keys of `node` by this node's key list, or 0 if the report of
/// `node` contradicts that list. Passive nodes have no report, and a joining node ignores reports.
std::int64_t count_overflow_keys(const PlanState& plan, std::uint32_t node) {
  const LoadReport& report = plan.get_report(node);
  const bool may_overflow =
      report.kind == LoadReport::Kind::over_max_keys || report.is_passive() || plan.is_joining;
  return may_overflow ? std::max<std::int64_t>(0, -plan.get_spare_capacity(node)) : 0;
}

/// Takes one slice of overflow keys from `donor`. Returns false if it has no such slice.
bool try_take_overflow_slice(PlanState& plan, std::uint32_t donor) {
  const double fair_key_count =
      plan.get_self_fair_share() * static_cast<double>(plan.cost_index.get_key_count());
  const std::int64_t overflow_key_count = count_overflow_keys(plan, donor);
  // A large overflow is taken in larger slices, which bounds the number of new points.
  const std::int64_t slice_key_count =
      std::max(static_cast<std::int64_t>(std::ceil(fair_key_count / slices_per_fair_share)),
               overflow_key_count / slices_per_fair_share);
  const std::int64_t max_keys =
      std::min({overflow_key_count, plan.get_self_spare_capacity(), slice_key_count});
  const auto suffix = find_best_slice(plan, donor, {unlimited, max_keys});
  if (!suffix) {
    return false;
  }
  plan.candidate.add_point(suffix->start);
  // The slice stays even if no point can be dropped: serving keys outranks the maximum point count.
  drop_excess_point(plan, unlimited, {unlimited, suffix->work.key_count - 1});
  return true;
}

/// Returns the largest share that one slice may take from `donor`: the regular slice size, unless
/// that would make this node the more loaded one, or leave `donor` too far below a load of 1.
double get_max_slice_share(const PlanState& plan, std::uint32_t donor) {
  const double donor_load = plan.get_donor_load(donor);
  return std::min(
      {(plan.get_self_fair_share() / slices_per_fair_share) + plan.cost_index.get_mean_key_share(),
       plan.get_equalizing_share(donor_load - plan.get_self_load(), donor),
       plan.get_fair_share(donor) * std::max(max_donor_undershoot, donor_load - 1)});
}

/// Takes one slice from `donor`. Returns false, with `plan` unchanged, if no slice improves the
/// balance.
bool try_take_slice(PlanState& plan, std::uint32_t donor) {
  const double self_load = plan.get_self_load();
  const double donor_load = plan.get_donor_load(donor);
  const bool has_started = plan.is_joining || plan.moved_load > 0;
  if (has_started ? donor_load - self_load <= target_load_gap
                  : !is_imbalanced(self_load, donor_load)) {
    return false;
  }
  double load_ceiling = plan.get_adjusted_load(donor, donor_load * (1 - load_epsilon));
  std::optional<Suffix> suffix = find_best_slice(
      plan, donor, {get_max_slice_share(plan, donor), plan.get_self_spare_capacity()});
  if (!suffix || suffix->work.share <= 0) {
    // No suffix with a nonzero cost fits a slice, so try a larger one under a stricter ceiling.
    suffix = plan.has_load_discrepancy(donor) ? std::nullopt : find_lowest_cost_suffix(plan, donor);
    load_ceiling -= donor_load * min_peak_reduction;
  }
  if (!suffix) {
    return false;
  }
  // This node drops ranges to stay below the ceiling only if the donor is above the tolerance band.
  const double retained_load = donor_load > 1 + load_tolerance ? 0 : self_load;
  const double min_new_load = retained_load + (suffix->work.share / plan.get_self_fair_share());
  if (plan.get_adjusted_load(plan.self_index, min_new_load) >= load_ceiling) {
    return false;
  }
  CandidatePlacement previous_candidate = plan.candidate;
  plan.candidate.add_point(suffix->start);
  if (!drop_excess_load(plan, load_ceiling) ||
      !drop_excess_point(plan, load_ceiling, {suffix->work.share / 2, unlimited_keys})) {
    plan.candidate = std::move(previous_candidate);
    return false;
  }
  plan.moved_load +=
      suffix->work.share / std::min(plan.get_self_fair_share(), plan.get_fair_share(donor));
  return true;
}

/// Takes one high-cost suffix from `donor`, and drops ranges to get back within `max-keys`. Returns
/// false, with `plan` unchanged, if no such swap improves the balance.
bool try_swap_keys(PlanState& plan, std::uint32_t donor) {
  const double self_load = plan.get_self_load();
  const double donor_load = plan.get_donor_load(donor);
  if (donor_load <= 1 + load_tolerance || plan.has_load_discrepancy(donor)) {
    return false;
  }
  const double load_ceiling = plan.get_adjusted_load(donor, donor_load * (1 - min_peak_reduction));
  const auto is_improvement = [&] {
    // The donor's load is checked too, because a dropped range may have gone to the donor.
    const double peak_load = std::max(plan.get_adjusted_self_load(),
                                      plan.get_adjusted_load(donor, plan.get_donor_load(donor)));
    return plan.get_self_load() >= self_load + min_moved_load && peak_load < load_ceiling;
  };
  const double max_share = (donor_load - self_load) * plan.get_self_fair_share();
  const CandidatePlacement previous_candidate = plan.candidate;
  for (const Suffix& suffix : find_high_cost_suffixes(plan, donor, max_share)) {
    plan.candidate.add_point(suffix.start);
    if (drop_excess_keys(plan, load_ceiling) &&
        drop_excess_point(plan, load_ceiling, {suffix.work.share / 2, unlimited_keys}) &&
        is_improvement()) {
      plan.moved_load += plan.get_self_load() - self_load;
      return true;
    }
    plan.candidate = previous_candidate;
  }
  return false;
}

}  // namespace

void take_overflow_keys(PlanState& plan) {
  const auto get_priority = [&](std::uint32_t node) {
    return static_cast<double>(count_overflow_keys(plan, node));
  };
  const auto should_continue = [&] { return plan.get_self_spare_capacity() > 0; };
  take_from_donors(plan, get_priority, should_continue,
                   [&](std::uint32_t donor) { return try_take_overflow_slice(plan, donor); });
}

void take_slices(PlanState& plan) {
  const auto get_priority = [&](std::uint32_t node) { return plan.get_donor_load(node); };
  const auto should_continue = [&] {
    return plan.get_self_load() < plan.cluster.target_load && plan.get_self_spare_capacity() > 0;
  };
  take_from_donors(plan, get_priority, should_continue,
                   [&](std::uint32_t donor) { return try_take_slice(plan, donor); });
}

void swap_for_high_cost_keys(PlanState& plan) {
  std::size_t failure_count = 0;
  const auto get_priority = [&](std::uint32_t node) { return plan.get_donor_load(node); };
  const auto should_continue = [&] {
    return plan.get_self_load() < 1 && plan.get_self_spare_capacity() == 0 &&
           failure_count < max_failed_swap_donors;
  };
  take_from_donors(plan, get_priority, should_continue, [&](std::uint32_t donor) {
    const bool has_swapped = try_swap_keys(plan, donor);
    failure_count += has_swapped ? 0 : 1;
    return has_swapped;
  });
}

}  // namespace hashring::balanced
