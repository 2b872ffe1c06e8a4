#include "observer/member_selection.h"

#include <fmt/format.h>

#include <algorithm>

namespace hashring {
namespace {

std::string format_node_names(const std::vector<NodeName>& names) {
  constexpr std::size_t max_name_count = 10;
  std::vector<std::string> items;
  for (std::size_t i = 0; i < std::min(names.size(), max_name_count); ++i) {
    items.push_back(quote(names[i].id()));
  }
  if (names.size() > max_name_count) {
    items.push_back(fmt::format("and {} more", names.size() - max_name_count));
  }
  return names.empty() ? "none" : fmt::to_string(fmt::join(items, ", "));
}

}  // namespace

std::vector<NodeName> select_members(const RingState& state, std::string_view name, double weight) {
  std::vector<NodeName> matching_nodes;
  std::vector<NodeName> other_nodes;
  bool matches_legacy_node = false;
  bool has_other_working_node = false;
  for (const NodeReport& node : state.nodes) {
    if (!node.live()) {
      continue;
    }
    if (name == node.name.id() || name == node.name.process() || name == node.name.host()) {
      matching_nodes.push_back(node.name);
      matches_legacy_node = matches_legacy_node || node.legacy;
    } else {
      other_nodes.push_back(node.name);
      has_other_working_node = has_other_working_node || node.state == NodeReport::State::working;
    }
  }
  if (matching_nodes.empty()) {
    throw ConfigError(fmt::format("the ring {} has no node {} (found: {})", quote(state.ring),
                                  quote(name), format_node_names(other_nodes)));
  }
  // Only a host name may select several nodes.
  if (matching_nodes.size() > 1 && (matches_legacy_node || name != matching_nodes.front().host())) {
    throw ConfigError(fmt::format(
        "{} is ambiguous{}: specify one of {}", quote(name),
        matches_legacy_node ? ", because legacy nodes do not accept weight requests" : "",
        format_node_names(matching_nodes)));
  }
  if (matches_legacy_node) {
    throw ConfigError(
        fmt::format("{} is a legacy node, which does not accept weight requests", quote(name)));
  }
  if (weight == 0 && !has_other_working_node) {
    throw Error(fmt::format("draining {} would leave no working node in the ring {}", quote(name),
                            quote(state.ring)));
  }
  return matching_nodes;
}

}  // namespace hashring
