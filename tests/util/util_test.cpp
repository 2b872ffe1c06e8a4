#include <gtest/gtest.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <limits>

#include "util/backoff.h"
#include "util/boot_timer.h"
#include "util/thread.h"

namespace hashring::test {
namespace {

using namespace std::chrono_literals;

bool is_signal_blocked(int signal_number) {
  sigset_t mask;
  ::pthread_sigmask(SIG_SETMASK, nullptr, &mask);
  return ::sigismember(&mask, signal_number) == 1;
}

TEST(BackoffTest, DoublesDelayUpToMaximum) {
  constexpr Backoff backoff{.min_delay = 100ms, .max_delay = 1s};
  EXPECT_EQ(backoff.get_delay(1), 100ms);
  EXPECT_EQ(backoff.get_delay(2), 200ms);
  EXPECT_EQ(backoff.get_delay(4), 800ms);
  EXPECT_EQ(backoff.get_delay(5), 1s);
  EXPECT_EQ(backoff.get_delay(33), 1s);
  EXPECT_EQ(backoff.get_delay(std::numeric_limits<unsigned>::max()), 1s);
}

TEST(BootTimerTest, WaitBlocksUntilExpiryTime) {
  const BootTimer timer;
  const LocalTime expiry_time = read_boot_clock() + 5ms;
  timer.set_expiry(expiry_time);
  EXPECT_FALSE(timer.wait());
  EXPECT_GE(read_boot_clock(), expiry_time);
}

TEST(BootTimerTest, TimeZeroExpiresInsteadOfDisarming) {
  const BootTimer timer;
  timer.set_expiry(LocalTime());
  EXPECT_FALSE(timer.wait());
}

TEST(BootTimerTest, WaitReturnsTrueWhenDescriptorHangsUp) {
  std::array<int, 2> pipe_ends{};
  ASSERT_EQ(::pipe(pipe_ends.data()), 0);
  const FileDescriptor read_end(pipe_ends[0]);
  ::close(pipe_ends[1]);
  EXPECT_TRUE(BootTimer().wait(std::array{read_end.get()}));
}

TEST(StartThreadTest, BlocksAsynchronousSignalsInNewThreadOnly) {
  ASSERT_FALSE(is_signal_blocked(SIGTERM));
  start_thread("test", [] {
    EXPECT_TRUE(is_signal_blocked(SIGTERM));
    EXPECT_TRUE(is_signal_blocked(SIGPIPE));
    EXPECT_FALSE(is_signal_blocked(SIGSEGV));
  }).join();
  EXPECT_FALSE(is_signal_blocked(SIGTERM));
}

}  // namespace
}  // namespace hashring::test
