#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace hashring::bench {

/// The performance goal for a `ResultRow`.
struct Target {
  enum class Kind : std::uint8_t {
    min_speedup,   ///< hashring is at least `threshold` times better than the peer.
    max_slowdown,  ///< The peer is at most `threshold` times better than hashring.
    max_value,     ///< The row's value is at most `threshold`.
    min_value,     ///< The row's value is at least `threshold`.
  };
  Kind kind;
  double threshold;
};

inline Target make_speedup_target(double factor) { return {Target::Kind::min_speedup, factor}; }
inline Target make_slowdown_target(double factor) { return {Target::Kind::max_slowdown, factor}; }
inline Target make_max_target(double value) { return {Target::Kind::max_value, value}; }
inline Target make_min_target(double value) { return {Target::Kind::min_value, value}; }

/// One measurement of hashring, and optionally the same measurement of a peer (another
/// implementation, or another configuration of hashring) from the same run.
struct ResultRow {
  std::string label{};
  std::string unit{};
  double value = 0;
  std::optional<double> peer_value{};
  std::string peer_name{};
  std::optional<Target> target{};
  bool is_higher_better = false;

  /// Returns how many times better `value` is than `peer_value`, or nullopt if there is no peer.
  std::optional<double> get_ratio() const;
  /// Returns nullopt if there is no target, or if the target is a ratio and there is no peer.
  std::optional<bool> is_target_met() const;
};

}  // namespace hashring::bench
