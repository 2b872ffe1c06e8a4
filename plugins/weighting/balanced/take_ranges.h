// The phases in which this node takes suffixes from other nodes. planner.h defines the terms.

#pragma once

#include "plan_state.h"

namespace hashring::balanced {

/// Takes other nodes' overflow keys while this node has spare capacity, regardless of the loads.
void take_overflow_keys(PlanState& plan);

/// Takes slices from the most loaded nodes until this node reaches the target load or its
/// `max-keys`, or no donor has a slice that improves the balance.
void take_slices(PlanState& plan);

/// While this node is underloaded but at its `max-keys`, takes high-cost keys from overloaded nodes
/// and drops ranges with low-cost keys.
void swap_for_high_cost_keys(PlanState& plan);

}  // namespace hashring::balanced
