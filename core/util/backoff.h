#pragma once

#include <hashring/types.h>

#include <algorithm>

namespace hashring {

/// An exponential backoff: the delay doubles with each consecutive failure. Callers add jitter.
struct Backoff {
  Duration min_delay;
  Duration max_delay;

  /// Returns the delay after `failure_count` consecutive failures, which is at least 1.
  constexpr Duration get_delay(unsigned failure_count) const {
    constexpr unsigned max_doublings = 20;  // Prevents overflow.
    return std::min(min_delay * (1U << std::min(failure_count - 1, max_doublings)), max_delay);
  }
};

}  // namespace hashring
