#pragma once

#include <hashring/types.h>

#include <optional>

#include "protocol/random_source.h"
#include "protocol/timing.h"

namespace hashring {

/// Decides when a node calls the store: heartbeats, reads, retries, and confirming the primary.
class RequestScheduler {
 public:
  RequestScheduler(Timing timing, std::uint64_t seed) : timing_(timing), random_(seed) {}

  /// Returns the end of the backoff. No request is sent before this time.
  LocalTime get_retry_time() const { return retry_time_; }
  LocalTime get_heartbeat_time() const { return heartbeat_time_; }
  /// Returns when the cache must be refreshed. A request of any kind refreshes it.
  LocalTime get_refresh_time() const { return refresh_time_; }
  /// Returns whether a read must succeed before the next write. Without this rule, a node that gets
  /// no replies would keep renewing a lease that it cannot use.
  bool must_read() const { return must_read_; }
  unsigned get_failure_count() const { return failure_count_; }

  /// Returns whether a request that is sent at `now` must confirm the primary.
  bool must_confirm_primary(LocalTime now) const;
  /// Returns the send time of the last successful request that confirmed the primary.
  LocalTime get_confirmation_time() const { return confirmation_time_.value_or(LocalTime()); }

  void schedule_refresh(LocalTime time) { refresh_time_ = std::min(refresh_time_, time); }
  void require_read() { must_read_ = true; }
  void cancel_backoff() { retry_time_ = {}; }

  void on_request_sent() { refresh_time_ = LocalTime::max(); }
  /// `confirmed_at` is the request's send time, if it confirmed the primary. `store_clock_offset`
  /// is the store's time minus the local time.
  void on_reply(std::optional<LocalTime> confirmed_at, Duration store_clock_offset);
  /// Resets the backoff and schedules the next heartbeat. Call it after a successful renewal, or
  /// after a successful read by a node that has no lease to renew.
  void on_heartbeat();
  /// Schedules the retry of a failed request, and returns the delay until that retry.
  Duration on_failure(LocalTime now);

 private:
  Duration get_min_heartbeat_interval() const { return timing_.get_heartbeat_interval() * 9 / 10; }

  Timing timing_;
  RandomSource random_;
  bool must_read_ = true;
  unsigned failure_count_ = 0;
  Duration store_clock_offset_{};
  LocalTime retry_time_{};
  LocalTime heartbeat_time_{};
  LocalTime refresh_time_ = LocalTime::max();
  std::optional<LocalTime> confirmation_time_;
};

}  // namespace hashring
