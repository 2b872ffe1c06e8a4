#include "node/deadline.h"

#include <gtest/gtest.h>

#include "test_support/wait.h"

namespace hashring::test {
namespace {

/// Clocks that a test advances. The coarse ones are rounded down to a kernel tick of 10 ms.
struct FakeClocks {
  static inline std::chrono::nanoseconds running_time;
  static inline std::chrono::nanoseconds suspended_time;
  static inline std::chrono::nanoseconds realtime_offset;
  static inline int boot_clock_read_count = 0;

  static std::int64_t read_ns(clockid_t clock) {
    const auto coarse_time =
        std::chrono::floor<std::chrono::duration<std::int64_t, std::centi>>(running_time);
    if (clock == CLOCK_BOOTTIME) {
      ++boot_clock_read_count;
      return (running_time + suspended_time).count();
    }
    return clock == CLOCK_MONOTONIC_COARSE
               ? std::chrono::nanoseconds(coarse_time).count()
               : (500'000h + coarse_time + suspended_time + realtime_offset).count();
  }
};

class DeadlineTest : public testing::Test {
 protected:
  DeadlineTest() {
    FakeClocks::running_time = 1000s + 9ms;
    FakeClocks::suspended_time = 300s;
    FakeClocks::realtime_offset = {};
    deadline_ = Deadline<FakeClocks>(LocalTime(1350s + 9ms));
    FakeClocks::boot_clock_read_count = 0;
  }

  Deadline<FakeClocks> deadline_;
};

TEST_F(DeadlineTest, PassesAtExactTimeAndSkipsBootClockUntilNear) {
  FakeClocks::running_time += 49s;
  EXPECT_FALSE(deadline_.has_passed());
  EXPECT_EQ(FakeClocks::boot_clock_read_count, 0);
  FakeClocks::running_time += 1s - 1us;
  EXPECT_FALSE(deadline_.has_passed());
  FakeClocks::running_time += 1us;
  EXPECT_TRUE(deadline_.has_passed());
}

TEST_F(DeadlineTest, CountsSuspendedTime) {
  FakeClocks::suspended_time += 20s;
  EXPECT_FALSE(deadline_.has_passed());
  FakeClocks::suspended_time += 100s;
  EXPECT_TRUE(deadline_.has_passed());
}

TEST_F(DeadlineTest, IgnoresRealtimeClockJumps) {
  for (const auto jump : {70s, -70s, 3600s, -3600s}) {
    FakeClocks::realtime_offset = jump;
    EXPECT_FALSE(deadline_.has_passed());
  }
}

TEST_F(DeadlineTest, CountsSuspendAfterBackwardClockJump) {
  FakeClocks::realtime_offset = -1h;
  FakeClocks::suspended_time += 120s;
  EXPECT_TRUE(deadline_.has_passed());
}

TEST_F(DeadlineTest, DefaultConstructedDeadlineHasPassed) {
  EXPECT_TRUE(Deadline<FakeClocks>().has_passed());
}

}  // namespace
}  // namespace hashring::test
