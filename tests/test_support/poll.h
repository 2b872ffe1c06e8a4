#pragma once

#include <hashring/types.h>

#include <algorithm>
#include <thread>

namespace hashring::test {

using namespace std::chrono_literals;

/// Long, because only a failing test reaches it.
inline constexpr Duration default_timeout = 30s;

/// Returns whether `condition` became true within `timeout`. Tests use `wait_until` instead, which
/// reports why it timed out.
///
/// A slow `condition`, such as one that starts a process, is polled less often, so that it does not
/// take the processor from the processes under test.
template <typename Condition>
[[nodiscard]] bool poll_until(Condition condition, Duration timeout = default_timeout) {
  const LocalTime deadline = LocalClock::now() + timeout;
  while (true) {
    const LocalTime start_time = LocalClock::now();
    if (condition()) {
      return true;
    }
    const LocalTime end_time = LocalClock::now();
    if (end_time > deadline) {
      return false;
    }
    std::this_thread::sleep_for(
        std::clamp<LocalClock::duration>(10 * (end_time - start_time), 3ms, 100ms));
  }
}

}  // namespace hashring::test
