// An LD_PRELOAD library that shifts a process's clocks. $SHIFTED_CLOCKS names a file with two
// 64-bit offsets in seconds: one for the wall clocks, and one for the coarse monotonic clock.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

const volatile std::int64_t* shifts = nullptr;

[[gnu::constructor]] void map_shifts() {
  if (const char* path = std::getenv("SHIFTED_CLOCKS")) {  // NOLINT(concurrency-mt-unsafe)
    const int descriptor = ::open(path, O_RDONLY | O_CLOEXEC);
    shifts = static_cast<std::int64_t*>(
        ::mmap(nullptr, 2 * sizeof *shifts, PROT_READ, MAP_SHARED, descriptor, 0));
    ::close(descriptor);
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" {

int clock_gettime(clockid_t clock, timespec* now) {
  const auto result = static_cast<int>(::syscall(SYS_clock_gettime, clock, now));
  if (shifts != nullptr && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
    now->tv_sec += shifts[0];
  } else if (shifts != nullptr && clock == CLOCK_MONOTONIC_COARSE) {
    now->tv_sec += shifts[1];
  }
  return result;
}

int gettimeofday(timeval* now, void* /*zone*/) {
  timespec wall_time{};
  clock_gettime(CLOCK_REALTIME, &wall_time);
  *now = {wall_time.tv_sec, wall_time.tv_nsec / 1000};
  return 0;
}

time_t time(time_t* output) {
  timespec wall_time{};
  clock_gettime(CLOCK_REALTIME, &wall_time);
  return output != nullptr ? *output = wall_time.tv_sec : wall_time.tv_sec;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
