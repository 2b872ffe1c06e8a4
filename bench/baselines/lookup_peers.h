#pragma once

#include <hashring/hasher.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "harness/scenario_run.h"

namespace hashring::bench {

/// The nanoseconds that each peer takes to find a key's owner. None of them checks a lease.
struct PeerLookupTimes {
  /// A binary search of a sorted vector with 160 points per node.
  double upper_bound_ns = 0;
  /// A Maglev lookup table, in a loop that stores the results for a batch of keys.
  double maglev_ns = 0;
  /// libmemcached's ketama ring, with its fastest hash function. It is nullopt for more than 100
  /// nodes, which libmemcached does not support.
  std::optional<double> ketama_ns;
};

/// The binary search and the Maglev table use the hash function of `hasher`. For a shipped hasher
/// they call it directly instead of through the module, so that the compiler can inline it.
PeerLookupTimes measure_peer_lookups(const ScenarioRun& run, std::size_t node_count,
                                     const Hasher& hasher, std::span<const std::string_view> keys);

}  // namespace hashring::bench
