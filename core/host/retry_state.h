#pragma once

#include <hashring/types.h>

#include "util/backoff.h"

namespace hashring {

/// Counts the consecutive failures of one key, or of the work plugin.
class RetryState {
 public:
  static constexpr Backoff backoff{std::chrono::milliseconds(100), std::chrono::seconds(30)};

  /// Records a failure at `now`, and returns the time of the retry. An attempt that ran for
  /// `backoff.max_delay` resets the count. `jitter`, from 0 to 1, shortens the delay by up to a
  /// quarter, so that keys that failed together do not retry together.
  LocalTime schedule_retry(LocalTime now, double jitter) {
    failure_count_ = now - retry_time_ >= backoff.max_delay ? 1 : failure_count_ + 1;
    retry_time_ = now + std::chrono::duration_cast<Duration>(backoff.get_delay(failure_count_) *
                                                             (1 - jitter / 4));
    return retry_time_;
  }

 private:
  unsigned failure_count_ = 0;
  LocalTime retry_time_{};
};

}  // namespace hashring
