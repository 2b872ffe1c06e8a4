#pragma once

#include <hashring/types.h>

#include <cstdint>
#include <ctime>

namespace hashring {

/// The kernel's clocks. Tests substitute fake ones.
struct SystemClocks {
  static std::int64_t read_ns(clockid_t clock) noexcept {
    timespec time;
    ::clock_gettime(clock, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  }
};

/// A deadline on `CLOCK_BOOTTIME` that is cheap to check.
///
/// That is the only monotonic clock that counts system suspend, but reading it costs more than a
/// whole lookup. The fast path therefore reads the coarse monotonic and realtime clocks instead. It
/// applies while the deadline is more than `fast_path_margin_ns` away and the offset between those
/// two clocks is unchanged. A suspend changes the offset, as does a jump of the realtime clock.
template <typename Clocks = SystemClocks>
class Deadline {
 public:
  /// Constructs a deadline that has already passed.
  Deadline() = default;

  explicit Deadline(LocalTime time) : deadline_ns_(time.time_since_epoch().count() * 1000) {
    // In this order, a preemption or a suspend between the reads can only shorten the fast path.
    const std::int64_t monotonic_ns = Clocks::read_ns(CLOCK_MONOTONIC_COARSE);
    realtime_offset_ns_ = Clocks::read_ns(CLOCK_REALTIME_COARSE) - monotonic_ns;
    fast_path_end_ns_ =
        monotonic_ns + (deadline_ns_ - Clocks::read_ns(CLOCK_BOOTTIME)) - fast_path_margin_ns;
  }

  bool has_passed() const noexcept {
    const std::int64_t monotonic_ns = Clocks::read_ns(CLOCK_MONOTONIC_COARSE);
    const std::int64_t drift_ns =
        Clocks::read_ns(CLOCK_REALTIME_COARSE) - monotonic_ns - realtime_offset_ns_;
    if (monotonic_ns < fast_path_end_ns_ && drift_ns > -max_drift_ns && drift_ns < max_drift_ns)
        [[likely]] {
      return false;
    }
    return Clocks::read_ns(CLOCK_BOOTTIME) >= deadline_ns_;
  }

 private:
  /// Allows for the lag of the coarse clocks: up to one kernel tick, which is at most 10 ms.
  static constexpr std::int64_t max_drift_ns = 25'000'000;
  static constexpr std::int64_t fast_path_margin_ns = 100'000'000;

  /// On the boot clock.
  std::int64_t deadline_ns_ = 0;
  /// On the coarse monotonic clock.
  std::int64_t fast_path_end_ns_ = 0;
  std::int64_t realtime_offset_ns_ = 0;
};

}  // namespace hashring
