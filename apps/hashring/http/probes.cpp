#include "http/probes.h"

#include <fmt/format.h>

namespace hashring::command {

HttpResponse check_liveness(const NodeStats& stats) {
  if (stats.stuck_releases > 0) {
    return {http_status::service_unavailable,
            fmt::format("stuck releases: {}\n", stats.stuck_releases)};
  }
  return {.body = "ok\n"};
}

HttpResponse check_readiness(const NodeStats& stats) {
  if (stats.stopping) {
    return {http_status::service_unavailable, "stopping\n"};
  }
  if (stats.member.empty() || stats.lease_left <= Duration::zero()) {
    return {http_status::service_unavailable,
            stats.recovering ? "waiting for the store to recover\n" : "not in the ring\n"};
  }
  if (!stats.settled) {
    return {http_status::service_unavailable, "waiting for ranges\n"};
  }
  return {.body = "ok\n"};
}

}  // namespace hashring::command
