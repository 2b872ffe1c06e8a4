#include <hashring/types.h>

#include "util/boot_timer.h"

namespace hashring {

LocalTime LocalClock::now() noexcept { return read_boot_clock(); }

}  // namespace hashring
