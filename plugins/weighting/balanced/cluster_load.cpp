#include "cluster_load.h"

#include <algorithm>
#include <cstdint>

namespace hashring::balanced {
namespace {

/// Keeps divisors above 0. A node of weight 0 that still has work gets a very large load.
constexpr double min_divisor = 1e-18;

/// Returns the weight that corresponds to all the work.
///
/// Joining nodes, which have no ranges yet, count so that no node takes work that it must soon give
/// to them. Together they count at most as much as the placed nodes or the largest joining node.
/// Otherwise the slices would be so small that each joining node would place its points directly
/// beside those of the previous one, which would then inherit all its work in a crash.
double get_total_weight(const std::vector<Peer>& peers,
                        const std::vector<std::uint64_t>& owned_lengths) {
  double placed_weight = min_divisor;
  double joining_weight = 0;
  double max_joining_weight = 0;
  for (std::size_t i = 0; i < peers.size(); ++i) {
    if (owned_lengths[i] > 0) {
      placed_weight += peers[i].weight;
    } else {
      joining_weight += peers[i].weight;
      max_joining_weight = std::max(max_joining_weight, peers[i].weight);
    }
  }
  return placed_weight + std::min(joining_weight, std::max(placed_weight, max_joining_weight));
}

}  // namespace

ClusterLoad::ClusterLoad(const Layout& layout) : nodes(layout.peers.size()) {
  const std::vector<std::uint64_t> owned_lengths = layout.ring.shares(nodes.size());
  const double total_weight = get_total_weight(layout.peers, owned_lengths);
  // The nodes that cannot take work are below their fair shares by `share_deficit` in total. It is
  // divided among the nodes that can, whose fair shares sum to `taker_fair_share`.
  double share_deficit = 0;
  double taker_fair_share = 0;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    NodeLoad& node = nodes[i];
    node.report = LoadReport::from_metadata(layout.peers[i].metadata);
    node.has_ranges = owned_lengths[i] > 0;
    node.fair_share = std::max(layout.peers[i].weight / total_weight, min_divisor);
    const double share = node.report.has_key_list()
                             ? node.report.share
                             : static_cast<double>(owned_lengths[i]) / ring_size;
    node.load = share / node.fair_share;
    node.error_margin = node.report.has_key_list() ? node.load * LoadReport::share_tolerance : 0;
    if (node.report.can_take_work() || !node.has_ranges) {
      taker_fair_share += node.fair_share;
    } else {
      share_deficit += std::max(0.0, node.fair_share - share);
    }
  }
  if (taker_fair_share > 0) {
    target_load += share_deficit / taker_fair_share;
  }
}

}  // namespace hashring::balanced
