#pragma once

#include <hashring/types.h>

#include <cstddef>
#include <string>
#include <vector>

namespace hashring::bench {

/// The command-line options that the scenarios read.
struct BenchOptions {
  /// Selects small sizes and few repetitions, to check that the scenarios work. Each scenario
  /// should then take at most a few seconds, even under sanitizers.
  bool is_quick = false;
  /// The name or path of the hasher module.
  std::string hasher = "xxhash";
  /// The name or path of the weighting module.
  std::string weighting = "balanced";
  /// Each element is an argument for the constructor of `BenchStore`.
  std::vector<std::string> stores{"local", "redis"};
  /// The number of nodes in the largest rings.
  std::size_t max_node_count = 1000;
  /// How long the fleet scenario stops and starts nodes.
  Duration churn_duration = std::chrono::minutes(10);
};

}  // namespace hashring::bench
