// The planner computes the points of one node ("this node") under the `balanced` policy.
// docs/balance.md describes the policy for users.
//
// A point owns the range from itself to the next point, and a node changes only its own points.
// It therefore has two basic operations:
//
//   - Adding a point inside a range of another node, the *donor*, takes a *suffix* of that range.
//   - Removing a point gives its range to the *predecessor*, the owner of the previous range.
//
//         before:  A-----------------------B--------
//         after:   A---------------N-------B--------
//
//     Here N has taken a suffix from A. A is the predecessor of N's range, and B its *successor*.
//
// A node's *share* is its fraction of all work (cost_index.h), and its *load* is that share divided
// by its fair share, so 1 is balanced. A *passive* node does not run this policy. *Overflow keys*
// are keys that wait because their node has more than its `max-keys`.
//
// The planner edits a copy of this node's points (plan_state.h) in five greedy phases. The first
// three are in take_ranges.h, and the last two in give_ranges.h:
//
//   1. Take overflow keys from other nodes.
//   2. While underloaded, take small suffixes (*slices*) from the most loaded nodes.
//   3. If still underloaded but at `max-keys`, swap low-cost for high-cost keys.
//   4. If overloaded, give ranges to passive nodes, which never take any.
//   5. If overloaded, split a range whose last key costs too much for other nodes to take.
//
// Rebalancing terminates because each step either reduces the number of overflow keys, or does not
// increase it and lowers one node's load while every node that gains work stays below that node's
// previous load. The code calls that bound `load_ceiling`.

#pragma once

#include <hashring/weighting.h>

#include <vector>

namespace hashring::balanced {

/// Returns all points that this node should have: its current points if it needs no rebalancing.
std::vector<Point> plan_points(const PlacementContext& context);

}  // namespace hashring::balanced
