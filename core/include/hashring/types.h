#pragma once

#include <hashring/export.h>
#include <chrono>
#include <compare>
#include <cstdint>

namespace hashring {

/// A position on the ring. A key's point is its hash.
using Point = std::uint32_t;

/// A fencing token. Each new owner of a point has a larger token than the last. Always below 2^53.
using Token = std::uint64_t;

/// Orders the store's commits that change records: `max(previous + 1, store time in microseconds)`.
using Revision = std::uint64_t;

using Duration = std::chrono::microseconds;

inline constexpr std::uint64_t ring_size = std::uint64_t{1} << 32U;
inline constexpr Point last_point = ring_size - 1;

/// The points from `first` to `last`, both included. A range never wraps, and is never empty.
struct Range {
  Point first = 0;
  Point last = 0;

  std::uint64_t size() const { return std::uint64_t{last} - first + 1; }
  bool contains(Point point) const { return first <= point && point <= last; }
  bool overlaps(Range other) const { return first <= other.last && other.first <= last; }
  auto operator<=>(const Range&) const = default;
};

/// A member's claim on a range. The claim with the smallest token on a point owns that point.
struct Claim {
  Range range;
  Token token = 0;

  auto operator<=>(const Claim&) const = default;
};

/// This machine's time since boot (`CLOCK_BOOTTIME`). It counts suspend, and cannot be set.
struct HASHRING_EXPORT LocalClock {
  using duration = Duration;
  using time_point = std::chrono::time_point<LocalClock>;
  static time_point now() noexcept;
};
using LocalTime = LocalClock::time_point;

/// The store's Unix time. It has no `now()`, because only the store can read it.
struct StoreClock {
  using duration = Duration;
};
using StoreTime = std::chrono::time_point<StoreClock>;

}  // namespace hashring
