#pragma once

#include <hashring/types.h>

#include <cstddef>
#include <span>
#include <string_view>

namespace hashring {

/// Maps a key to its point on the ring. Its methods are called concurrently, from any thread.
class Hasher {
 public:
  static constexpr const char* kind = "hasher";
  virtual ~Hasher() = default;

  /// Returns up to 64 letters, digits and `._-`. The ring records this name, and rejects a node
  /// whose hasher has a different one.
  virtual std::string_view name() const noexcept = 0;

  virtual Point ring_point(std::string_view key) const noexcept = 0;

  /// Writes the point of `keys[i]` to `points[i]`. Both spans have the same size.
  virtual void ring_points(std::span<const std::string_view> keys,
                           std::span<Point> points) const noexcept {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      points[i] = ring_point(keys[i]);
    }
  }
};

}  // namespace hashring
