#pragma once

#include <hashring/types.h>

#include <span>
#include <string_view>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace hashring {

/// Returns the XXH32 hash of `key`, with seed 0.
[[gnu::flatten]] inline Point hash_key(std::string_view key) noexcept {
  return XXH32(key.data(), key.size(), 0);
}

/// Hashes `keys` into `points` in groups of eight, and stops at the first group that is incomplete
/// or has a key outside 4 to 15 bytes. Returns the number of keys hashed, which is 0 without AVX2.
std::size_t hash_keys_simd(std::span<const std::string_view> keys,
                           std::span<Point> points) noexcept;

}  // namespace hashring
