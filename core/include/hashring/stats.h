#pragma once

#include <hashring/export.h>
#include <hashring/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace hashring {

/// A histogram of durations.
struct HASHRING_EXPORT Histogram {
  /// The upper bound of each bucket, in seconds. A final bucket counts all longer durations.
  static constexpr std::array bounds{0.0005, 0.001, 0.0025, 0.01, 0.05, 0.25, 1.0, 5.0, 30.0};

  void add(Duration duration);
  std::uint64_t count() const;

  std::array<std::uint64_t, bounds.size() + 1> buckets{};
  Duration sum{};
};

/// A node's state, and its counters since its last start.
struct NodeStats {
  /// Empty while the node is not in the ring.
  std::string member;
  /// Whether the node has a lease, has placed its points, and owns all ranges assigned to it.
  bool settled = false;
  bool recovering = false;
  bool stopping = false;
  double weight = 0;
  /// The result of `Node::node_count`.
  std::size_t nodes = 0;
  /// The fraction of the ring that the node owns, from 0 to 1.
  double share = 0;
  /// Ranges that wait for their previous owner.
  std::size_t waiting_ranges = 0;
  /// Ranges whose release has exceeded the release timeout. The node is unhealthy unless this is 0.
  std::size_t stuck_releases = 0;
  /// The time until the node's ownership deadline, if no further heartbeat succeeds.
  Duration lease_left{};
  std::uint64_t leases_lost = 0;
  std::uint64_t store_errors = 0;
  Histogram store_latency;
  /// For each acquired range, the time from its assignment to the start of work.
  Histogram acquisitions;
  /// For each released or lost range, the time from its revocation to the end of work.
  Histogram releases;
};

}  // namespace hashring
