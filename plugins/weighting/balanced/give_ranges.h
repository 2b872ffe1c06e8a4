// The steps in which this node gives work to other nodes. planner.h defines the terms.

#pragma once

#include "plan_state.h"

namespace hashring::balanced {

/// Gives each underloaded passive node prefixes of the ranges that directly follow its own, by
/// moving this node's points forward.
void give_ranges_to_passive_nodes(PlanState& plan);

/// Splits one range that ends with a high-cost key, just before that key. Other nodes can take only
/// suffixes, so the key blocks the keys before it. The split moves no work, but makes those keys a
/// suffix.
void split_range_before_high_cost_key(PlanState& plan);

// The functions below restore a bound after this node has taken a suffix. They drop a range only if
// its predecessor stays below `load_ceiling`, an adjusted load, and within its `max-keys`. They
// return whether the bound holds; on failure, `plan.candidate` may already have lost ranges.

/// Drops ranges until this node's adjusted load is below `load_ceiling`. Without this, a node could
/// not take a high-cost key from a node that has two.
bool drop_excess_load(PlanState& plan, double load_ceiling);

/// Drops the ranges with the lowest mean key cost until this node is within its `max-keys`.
bool drop_excess_keys(PlanState& plan, double load_ceiling);

/// If this node has more than its maximum number of points, drops the one range with the smallest
/// share among those within `max_work`.
bool drop_excess_point(PlanState& plan, double load_ceiling, WorkAmount max_work);

}  // namespace hashring::balanced
