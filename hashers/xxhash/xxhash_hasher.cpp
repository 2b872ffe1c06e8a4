#include <hashring/hasher.h>
#include <hashring/module.h>

#include <algorithm>

#include "xxh32.h"

namespace hashring {
namespace {

/// When `hash_keys_simd` stops, this many keys are hashed one by one before it is tried again.
constexpr std::size_t scalar_batch_size = 64;

// Inlining this function makes it a third slower for UUID keys.
[[gnu::noinline]] void hash_keys_scalar(std::span<const std::string_view> keys,
                                        std::span<Point> points) {
  std::ranges::transform(keys, points.begin(), [](std::string_view key) { return hash_key(key); });
}

class XxHasher final : public Hasher {
 public:
  std::string_view name() const noexcept override { return "xxhash"; }

  Point ring_point(std::string_view key) const noexcept override { return hash_key(key); }

  void ring_points(std::span<const std::string_view> keys,
                   std::span<Point> points) const noexcept override {
    for (std::size_t offset = 0; offset < keys.size();) {
      offset += hash_keys_simd(keys.subspan(offset), points.subspan(offset));
      const std::size_t scalar_count = std::min(scalar_batch_size, keys.size() - offset);
      hash_keys_scalar(keys.subspan(offset, scalar_count), points.subspan(offset));
      offset += scalar_count;
    }
  }
};

}  // namespace
}  // namespace hashring

HASHRING_MODULE(hashring::Hasher, hashring::XxHasher, "XXH32 with seed 0")
