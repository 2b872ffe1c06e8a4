#pragma once

#include <hashring/weighting.h>

#include <cstdint>

namespace hashring::balanced {

/// What a node publishes about itself in `Peer::metadata`. Key lists may differ between nodes, so
/// only the node itself can measure its work.
struct LoadReport {
  /// The values are part of the metadata format.
  enum class Kind : std::uint8_t {
    passive,        ///< A legacy node, or one with another policy. It never rebalances.
    no_key_list,    ///< Its share is the total length of its ranges.
    has_capacity,   ///< It has a key list, and is below its `max-keys` or has none.
    at_max_keys,    ///< It has a key list, and exactly `max-keys` keys.
    over_max_keys,  ///< It has a key list, and overflow keys.
  };

  /// A node publishes a new `share` only when the published one is off by more than this fraction.
  static constexpr double share_tolerance = 0.01;

  Kind kind = Kind::passive;
  /// The node's share by its own key list, or 0 if it has none.
  float share = 0;

  bool is_passive() const { return kind == Kind::passive; }
  bool can_take_work() const { return kind == Kind::no_key_list || kind == Kind::has_capacity; }
  bool has_key_list() const { return kind >= Kind::has_capacity; }

  std::uint64_t to_metadata() const;
  /// Returns a passive report if `metadata` was not written by this policy.
  static LoadReport from_metadata(std::uint64_t metadata);
};

/// Returns the report that this node should publish.
LoadReport make_load_report(const PlacementContext& context);

}  // namespace hashring::balanced
