// The entries that a legacy (redis-hashring) node writes to the ring's sorted set in Redis.

#pragma once

#include <fmt/format.h>
#include <hashring/types.h>

#include <cstddef>
#include <string>
#include <string_view>

namespace hashring::bench {

inline constexpr std::size_t legacy_replicas_per_node = 16;

/// Legacy nodes and hashring nodes use the same host name, because its length affects the traffic.
inline constexpr std::string_view node_host_name = "worker-001";

/// Returns the sorted set member for the replica at `point` of the node with `node_index`.
inline std::string format_legacy_member(Point point, std::size_t node_index) {
  return fmt::format("{}:{}:{}:{:08x}", point, node_host_name, 10'000 + node_index, point);
}

/// Returns the score for a heartbeat at the current time plus `offset`.
inline std::string format_legacy_score(Duration offset = {}) {
  const auto unix_time = std::chrono::system_clock::now().time_since_epoch() + offset;
  return fmt::format("{:.7f}", std::chrono::duration<double>(unix_time).count());
}

}  // namespace hashring::bench
