#pragma once

#include <gmock/gmock.h>
#include <hashring/module.h>

#include <algorithm>

#include "test_support/policy_ring.h"

namespace hashring::test {

inline std::shared_ptr<WeightingPolicy> load_policy(const char* name, Settings settings = {}) {
  return Modules().load<WeightingPolicy>(name, {.settings = std::move(settings)});
}

/// Adds `node_count` nodes one after another, and then runs `ring` until it is stable.
inline void grow_ring(PolicyRing& ring, const NodeSpec& spec, std::size_t node_count) {
  for (std::size_t i = 0; i < node_count; ++i) {
    ring.add_nodes(spec);
  }
  ring.run_until_stable();
}

/// Adds a node or removes a random one, so that `ring` stays near `target_node_count` nodes, and
/// then runs it until it is stable.
inline void add_or_remove_node(PolicyRing& ring, const NodeSpec& spec,
                               std::size_t target_node_count) {
  const std::size_t node_count = ring.get_node_count();
  if (node_count < target_node_count ||
      (node_count == target_node_count && ring.draw_random_index(2) == 0)) {
    ring.add_nodes(spec);
  } else {
    ring.remove_node(ring.draw_random_index(node_count));
  }
  ring.run_until_stable();
}

inline double get_max_load(const PolicyRing& ring) {
  return std::ranges::max(ring.compute_loads());
}

/// Matches a list of loads that are all within 5% of 1.
inline auto are_within_tolerance() { return testing::Each(testing::DoubleNear(1, 0.05 + 1e-9)); }

}  // namespace hashring::test
