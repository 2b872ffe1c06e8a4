#pragma once

#include <hashring/layout.h>

#include <vector>

#include "load_report.h"

namespace hashring::balanced {

/// A load within this distance of 1 is inside the tolerance band, and needs no rebalancing.
inline constexpr double load_tolerance = 0.05;

/// Returns whether a node with `low_load` should start taking work from one with `high_load`.
inline bool is_imbalanced(double low_load, double high_load) {
  return high_load - low_load > load_tolerance &&
         (high_load > 1 + load_tolerance || low_load < 1 - load_tolerance);
}

/// One node's load, according to the ring and to that node's report.
struct NodeLoad {
  LoadReport report;
  bool has_ranges = false;
  /// The fraction of all work that corresponds to the node's weight. It is always above 0.
  double fair_share = 0;
  /// The node's share divided by `fair_share`.
  double load = 0;
  /// How far `load` may be from the actual load, given `LoadReport::share_tolerance`.
  double error_margin = 0;

  double get_min_load() const { return load - error_margin; }
  double get_max_load() const { return load + error_margin; }
};

/// The loads of all nodes. They depend only on the layout, so every node computes the same values,
/// whatever its key list.
struct ClusterLoad {
  /// Takes time linear in the number of replicas, and reads no keys.
  explicit ClusterLoad(const Layout& layout);

  /// In the order of `Layout::peers`.
  std::vector<NodeLoad> nodes;
  /// The load up to which a node takes work. It is above 1 if nodes that cannot take work are
  /// underloaded, because the other nodes must then share the difference.
  double target_load = 1;
};

}  // namespace hashring::balanced
