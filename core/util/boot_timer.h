#pragma once

// Header-only, because the work supervisor uses it without linking the library.

#include <hashring/errors.h>
#include <hashring/types.h>
#include <poll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <ctime>
#include <span>
#include <system_error>
#include <vector>

#include "util/file_descriptor.h"

namespace hashring {

/// The implementation of `LocalClock::now`.
inline LocalTime read_boot_clock() noexcept {
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return LocalTime(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1000));
}

/// A timer on `CLOCK_BOOTTIME`, which counts system suspend. The timeout of a condition variable
/// does not. Thread-safe.
class BootTimer {
 public:
  /// Throws `Error` if the process has no free file descriptor.
  BootTimer() : timer_(::timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC)) {
    if (!timer_) {
      throw Error("cannot create a timer: " + std::generic_category().message(errno));
    }
  }

  /// Replaces the expiry time. A past `time` expires at once, and `LocalTime::max()` never does.
  void set_expiry(LocalTime time) const {
    itimerspec expiry{};  // Zero disarms the timer.
    if (time != LocalTime::max()) {
      const auto microseconds = std::max<Duration::rep>(time.time_since_epoch().count(), 1);
      expiry.it_value = {microseconds / 1'000'000, microseconds % 1'000'000 * 1000};
    }
    ::timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &expiry, nullptr);
  }

  /// Blocks until the timer expires, or one of `descriptors` hangs up or has one of the `poll`
  /// flags in `events`. Returns whether a descriptor did. An expired timer stays expired until the
  /// next `set_expiry`.
  bool wait(std::span<const int> descriptors = {}, short events = 0) const {
    std::vector<pollfd> entries{{timer_.get(), POLLIN, 0}};
    for (const int descriptor : descriptors) {
      entries.push_back({descriptor, events, 0});
    }
    ::poll(entries.data(), entries.size(), -1);
    return std::any_of(entries.begin() + 1, entries.end(),
                       [](const pollfd& entry) { return entry.revents != 0; });
  }

 private:
  FileDescriptor timer_;
};

}  // namespace hashring
