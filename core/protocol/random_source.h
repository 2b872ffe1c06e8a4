#pragma once

#include <hashring/types.h>

#include <cstdint>
#include <random>

namespace hashring {

/// The protocol's only source of randomness, so that one seed reproduces a simulation.
class RandomSource {
 public:
  explicit RandomSource(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t draw_bits() { return engine_(); }

  /// Returns a random duration from 0 to `max`, inclusive.
  Duration draw_duration(Duration max) {
    return Duration(engine_() % (static_cast<std::uint64_t>(max.count()) + 1));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace hashring
