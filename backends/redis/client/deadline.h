#pragma once

#include <hashring/types.h>

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <stop_token>

namespace hashring::redis {

/// Bounds a blocking operation. It expires at `expiry_time`, or when `stop` is requested. A
/// default-constructed deadline has already expired, which makes an operation non-blocking.
struct Deadline {
  LocalTime expiry_time;
  std::stop_token stop{};
  /// The timeout of each single wait for a server. No wait lasts beyond `expiry_time`.
  Duration wait_timeout = std::chrono::hours(24);

  static Deadline from_timeout(Duration timeout, std::stop_token stop = {}) {
    return {LocalClock::now() + timeout, std::move(stop)};
  }

  /// Returns a deadline for an operation of several round trips, such as connecting, authenticating
  /// and executing a command. Each round trip gets the whole `timeout`. The expiry time only bounds
  /// the operation if a server sends its reply in many slow fragments.
  static Deadline from_round_trip_timeout(Duration timeout, std::stop_token stop = {}) {
    return {LocalClock::now() + 20 * timeout, std::move(stop), timeout};
  }

  Duration get_remaining_time() const { return expiry_time - LocalClock::now(); }

  bool is_expired() const {
    return stop.stop_requested() || get_remaining_time() <= Duration::zero();
  }

  /// Returns the deadline of a single wait that begins now.
  Deadline make_wait_deadline() const {
    return from_timeout(std::min(get_remaining_time(), wait_timeout), stop);
  }

  /// Returns the deadline of the first of `attempt_count` attempts. It gets an equal share of the
  /// remaining time, so that one unresponsive server leaves time to try the others.
  Deadline make_attempt_deadline(std::size_t attempt_count) const {
    return {LocalClock::now() + get_remaining_time() / static_cast<Duration::rep>(attempt_count),
            stop, wait_timeout};
  }

  void sleep_until_expired() const {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, get_remaining_time(), [] { return false; });
  }
};

}  // namespace hashring::redis
