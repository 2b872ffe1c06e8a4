// The state that the planner's phases share. planner.h defines the terms.

#pragma once

#include <hashring/weighting.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "candidate_placement.h"
#include "cluster_load.h"
#include "cost_index.h"

namespace hashring::balanced {

/// A node takes its fair share in about this many slices, so that its crash spreads its work over
/// as many predecessors.
inline constexpr std::uint32_t slices_per_fair_share = 32;
/// A plan that moves less load than this is discarded, because every node must process each update.
inline constexpr double min_moved_load = 0.01;
/// Loads whose difference is below this fraction count as equal.
inline constexpr double load_epsilon = 1e-9;

inline constexpr std::int64_t unlimited_keys = std::numeric_limits<std::int64_t>::max();
/// Disables a bound on a share or a load.
inline constexpr double unlimited = std::numeric_limits<double>::infinity();

/// A plan in progress. Its methods describe the ring as it would be with the points of `candidate`,
/// measured with this node's key list. A `node` is an index into `Layout::peers`.
class PlanState {
 public:
  /// `fixed_nodes` must have a replica. Both arguments must outlive this object.
  PlanState(const PlacementContext& context, const OtherNodes& fixed_nodes);
  // `candidate` points to `cost_index`.
  PlanState(const PlanState&) = delete;
  PlanState& operator=(const PlanState&) = delete;

  const LoadReport& get_report(std::uint32_t node) const { return cluster.nodes[node].report; }
  double get_fair_share(std::uint32_t node) const { return cluster.nodes[node].fair_share; }
  double get_load(std::uint32_t node) const {
    return candidate.get_work(node).share / get_fair_share(node);
  }
  double get_self_fair_share() const { return get_fair_share(self_index); }
  double get_self_load() const { return get_load(self_index); }

  /// Where this node's key list and the report of `node` disagree, these return the load that makes
  /// a move less likely: the lower one for a donor, and the higher one for a recipient.
  double get_donor_load(std::uint32_t node) const {
    return get_load(node) - std::max(load_discrepancies_[node], 0.0);
  }
  double get_recipient_load(std::uint32_t node) const {
    return get_load(node) - std::min(load_discrepancies_[node], 0.0);
  }

  /// Returns whether the key list of `node` gives it a different load than this node's list does.
  /// Two such nodes must not move a high-cost key, or they could pass it back and forth forever.
  bool has_load_discrepancy(std::uint32_t node) const;

  /// Returns `load` minus the load that half of a mean key puts on `node`. Comparing adjusted loads
  /// rounds each node's key count to the nearest integer. Without the adjustment, the remainder of
  /// the keys would all go to the nodes with the highest weights.
  double get_adjusted_load(std::uint32_t node, double load) const {
    return load - (cost_index.get_mean_key_share() / 2 / get_fair_share(node));
  }
  double get_adjusted_self_load() const { return get_adjusted_load(self_index, get_self_load()); }

  /// Returns the share that must move between this node and `node` to close a gap of `load_gap`
  /// between their loads.
  double get_equalizing_share(double load_gap, std::uint32_t node) const {
    return load_gap / ((1 / get_self_fair_share()) + (1 / get_fair_share(node)));
  }

  /// Returns how many more keys `node` can work on. The result is negative if it has overflow keys,
  /// and `unlimited_keys` if it has no `max-keys` or this node has no key list.
  std::int64_t get_spare_capacity(std::uint32_t node) const;
  std::int64_t get_self_spare_capacity() const { return get_spare_capacity(self_index); }
  /// Returns how many keys this node may give to `node`.
  std::int64_t get_recipient_capacity(std::uint32_t node) const;

  /// Returns how many points this node should have at most.
  std::size_t get_max_point_count() const;

  const std::vector<Peer>& peers;
  const std::uint32_t self_index;
  const OtherNodes& other_nodes;
  const ClusterLoad cluster;
  const CostIndex cost_index;
  CandidatePlacement candidate;
  /// Whether this node started the plan without points.
  const bool is_joining;
  /// The load that the phases have moved, or made available to other nodes. Overflow keys do not
  /// count.
  double moved_load = 0;

 private:
  /// For each node: its load by this node's key list, minus the nearest load that is within the
  /// error margin of its report.
  std::vector<double> load_discrepancies_;
};

}  // namespace hashring::balanced
