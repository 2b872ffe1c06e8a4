#pragma once

#include <hashring/log.h>
#include <hashring/store.h>
#include <hashring/weighting.h>

#include <memory>
#include <optional>
#include <vector>

namespace hashring {

/// The input for one run of the weighting policy. It is self-contained, so that the driver can run
/// the policy without holding the protocol's mutex.
struct PlacementJob {
  enum class Kind : std::uint8_t {
    join,       ///< Computes the metadata and the points of a node that is not in `layout`.
    evaluate,   ///< Computes the metadata and the rebalance delay.
    rebalance,  ///< Computes the points.
  };

  Kind kind = Kind::evaluate;
  std::shared_ptr<const Layout> layout{};
  Revision layout_revision = 0;
  /// The node to place. Used only by `join`.
  Peer joining_peer{};
  /// The node's index in `layout->peers`. Not used by `join`.
  std::uint32_t self_index = 0;
  std::shared_ptr<const Workload> workload{};
  std::uint64_t seed = 0;
  /// See `PlacementContext::deferred_time`.
  Duration deferred_time{};
};

/// A field is empty if the job's kind does not compute it, or if the policy threw.
struct PlacementResult {
  std::optional<std::uint64_t> metadata{};
  std::optional<Duration> rebalance_delay{};
  /// Sorted, distinct, and free of other nodes' points.
  std::optional<std::vector<Point>> points{};
};

/// Runs `job` on `policy`. An exception from the policy is written to `log`, not propagated.
PlacementResult run_placement_job(const WeightingPolicy& policy, const PlacementJob& job,
                                  const Logger& log);

}  // namespace hashring
