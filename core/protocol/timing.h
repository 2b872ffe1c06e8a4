#pragma once

#include <hashring/types.h>

#include "util/backoff.h"
#include "util/request_timeout.h"

namespace hashring {

inline constexpr Duration max_lease = std::chrono::seconds(60);

/// Derives the protocol's intervals from the lease.
struct Timing {
  Duration lease;

  /// Returns the longest time between two heartbeats.
  Duration get_heartbeat_interval() const { return lease / 6; }
  /// Returns how long a node owns its keys after it confirms the primary for a successful renewal.
  Duration get_ownership_timeout() const { return lease - get_heartbeat_interval(); }
  /// Returns how long work may take to stop after the ownership timeout.
  Duration get_stop_margin() const { return lease / 12; }
  /// Returns the age of a member's last renewal at which that member is guaranteed to have stopped
  /// working.
  Duration get_min_expiry_age() const { return get_ownership_timeout() + get_stop_margin(); }
  /// Returns the timeout of one round trip to the store.
  Duration get_request_timeout() const { return hashring::get_request_timeout(lease); }
  /// Returns the upper bound of the random delay after `failure_count` consecutive failures.
  Duration get_max_backoff(unsigned failure_count) const {
    return Backoff{lease / 60, get_heartbeat_interval()}.get_delay(failure_count);
  }
};

}  // namespace hashring
