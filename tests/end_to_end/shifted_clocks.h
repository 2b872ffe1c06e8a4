#pragma once

#include <array>
#include <chrono>
#include <fstream>
#include <string>
#include <vector>

#include "test_support/temp_directory.h"

namespace hashring::test {

/// Shifts the clocks of every process that is started with `get_environment()`, by preloading
/// shifted_clocks.cpp.
class ShiftedClocks {
 public:
  explicit ShiftedClocks(std::chrono::seconds wall_shift = {}) { set_shifts(wall_shift); }

  /// Sets the offsets from the real clocks. Running processes see them immediately.
  void set_shifts(std::chrono::seconds wall_shift,
                  std::chrono::seconds coarse_monotonic_shift = {}) const {
    const std::array<std::int64_t, 2> shifts{wall_shift.count(), coarse_monotonic_shift.count()};
    std::fstream(path_, std::ios::in | std::ios::out | std::ios::binary)
        .write(reinterpret_cast<const char*>(shifts.data()), sizeof shifts);
  }

  std::vector<std::string> get_environment() const {
    return {"LD_PRELOAD=" HASHRING_BUILD_DIR "/tests/end_to_end/libshifted_clocks.so",
            "SHIFTED_CLOCKS=" + path_, "ASAN_OPTIONS=verify_asan_link_order=0"};
  }

 private:
  TempDirectory directory_;
  std::string path_ = directory_.write_file("shifts", "");
};

}  // namespace hashring::test
