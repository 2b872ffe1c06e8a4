#pragma once

#include <hashring/layout.h>
#include <hashring/types.h>
#include <hashring/workload.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace hashring {

/// The complete input of a weighting policy.
struct PlacementContext {
  const Layout& layout;
  /// The index of the calling node in `layout.peers`. Its weight is above 0. It may have no
  /// replicas yet.
  std::uint32_t self_index = 0;
  /// The keys that the calling node knows, or null.
  const Workload* workload = nullptr;
  /// The only source of randomness that a policy may use. It differs for each member.
  std::uint64_t seed = 0;
  /// How long changes by other nodes have postponed the calling node's pending rebalance.
  Duration deferred_time{};
};

/// Chooses the points of one node. Its methods must be pure. They run on a dedicated thread, so a
/// slow policy delays only the node's placement.
class WeightingPolicy {
 public:
  static constexpr const char* kind = "weighting";
  /// The maximum number of points of one node. A longer result of `compute_points` is rejected.
  static constexpr std::size_t max_points = 100'000;
  virtual ~WeightingPolicy() = default;

  /// Returns how long the layout must stay unchanged before `compute_points` is called, or nothing
  /// if the node needs no rebalance. Called again after each change of the layout or the workload.
  virtual std::optional<Duration> get_rebalance_delay(const PlacementContext& context) const = 0;

  /// Returns all points that the node should have, in any order. Points that other nodes have are
  /// ignored. The result is published only if the layout has not changed in the meantime. A joining
  /// node calls this immediately, without a delay.
  virtual std::vector<Point> compute_points(const PlacementContext& context) const = 0;

  /// Returns a value that the other nodes' policies read in `Peer::metadata`. A new value is sent
  /// with the node's next write and pushed to every node, so it should rarely change.
  virtual std::uint64_t get_metadata(const PlacementContext& /*context*/) const { return 0; }
};

}  // namespace hashring
