#pragma once

#include <hashring/weighting.h>

#include "cluster_load.h"

namespace hashring::balanced {

/// This node's position in the order in which nodes rebalance, and a summary of the other nodes.
struct RebalanceRank {
  RebalanceRank(const PlacementContext& context, const ClusterLoad& cluster);

  /// The number of nodes that take work before this one: first those without ranges, then the least
  /// loaded.
  int taking_rank = 0;
  /// The number of nodes that give work before this one, the most loaded first, plus this node.
  int giving_rank = 0;
  /// The highest load that any other node may have.
  double max_other_load = 0;
  /// Whether another node reports overflow keys.
  bool has_overflowing_node = false;
  /// Whether a passive node has a `max-keys`. Only counting its keys shows whether any overflow.
  bool has_passive_node_with_max_keys = false;
  /// Whether a passive node's load is below 1, and more than `load_tolerance` below this node's.
  bool has_underloaded_passive_node = false;
};

}  // namespace hashring::balanced
