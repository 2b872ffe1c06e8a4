#include "rebalance_rank.h"

#include <algorithm>
#include <cstdint>
#include <tuple>

namespace hashring::balanced {

RebalanceRank::RebalanceRank(const PlacementContext& context, const ClusterLoad& cluster) {
  const NodeLoad& self = cluster.nodes[context.self_index];
  for (std::uint32_t i = 0; i < cluster.nodes.size(); ++i) {
    const NodeLoad& node = cluster.nodes[i];
    const Peer& peer = context.layout.peers[i];
    const bool is_less_loaded = std::tie(node.has_ranges, node.load, i) <
                                std::tie(self.has_ranges, self.load, context.self_index);
    const bool is_taker = peer.weight > 0 && (node.report.can_take_work() || !node.has_ranges);
    taking_rank += static_cast<int>(is_less_loaded && is_taker);
    giving_rank += static_cast<int>(!is_less_loaded && !node.report.is_passive());
    if (i == context.self_index) {
      continue;
    }
    max_other_load = std::max(max_other_load, node.get_max_load());
    has_overflowing_node |= node.report.kind == LoadReport::Kind::over_max_keys;
    if (node.report.is_passive() && node.has_ranges) {
      has_underloaded_passive_node |=
          node.load < std::min(1.0, self.get_max_load() - load_tolerance);
      has_passive_node_with_max_keys |= peer.limit > 0;
    }
  }
}

}  // namespace hashring::balanced
