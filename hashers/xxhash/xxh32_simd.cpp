// XXH32 for eight short keys at once. For a key under 16 bytes, XXH32 is a short sequence of
// multiplications with branches on the key's size. Here each of eight AVX2 lanes runs that sequence
// for one key, and selects results by mask instead of branching.

#include <algorithm>
#include <cstring>

#include "xxh32.h"

#ifdef __x86_64__
#define HASHRING_TARGET_AVX2 gnu::target("avx2")

namespace hashring {
namespace {

constexpr std::size_t lane_count = 8;
/// Keys are read in 4-byte words, and never past their ends.
constexpr std::size_t min_key_size = 4;
/// From this size on, XXH32 uses a different algorithm.
constexpr std::size_t long_key_size = 16;

using Lanes [[gnu::vector_size(4 * lane_count)]] = std::uint32_t;
using KeyGroup = std::span<const std::string_view, lane_count>;

/// Returns `get_value(key)` for each of `keys`.
[[HASHRING_TARGET_AVX2]] Lanes map_to_lanes(KeyGroup keys, auto get_value) {
  return Lanes{get_value(keys[0]), get_value(keys[1]), get_value(keys[2]), get_value(keys[3]),
               get_value(keys[4]), get_value(keys[5]), get_value(keys[6]), get_value(keys[7])};
}

/// Returns each key's four bytes at `offset`, or its last four bytes if it is too short.
[[HASHRING_TARGET_AVX2]] Lanes load_words(KeyGroup keys, std::size_t offset) {
  return map_to_lanes(keys, [=](std::string_view key) {
    std::uint32_t word = 0;
    std::memcpy(&word, key.data() + std::min(offset, key.size() - 4), 4);
    return word;
  });
}

/// Returns the hash of each of `keys`, none of which may be longer than `max_key_size`.
[[HASHRING_TARGET_AVX2]] Lanes hash_group(KeyGroup keys, std::size_t max_key_size) {
  const Lanes size = map_to_lanes(
      keys, [](std::string_view key) { return static_cast<std::uint32_t>(key.size()); });
  Lanes hash = size + XXH_PRIME32_5;
#pragma GCC unroll 3
  for (unsigned word_index = 0; word_index < 3; ++word_index) {
    if (word_index < max_key_size / 4) {
      const Lanes sum = hash + load_words(keys, 4 * word_index) * XXH_PRIME32_3;
      hash = size / 4 > word_index ? (sum << 17 | sum >> 15) * XXH_PRIME32_4 : hash;
    }
  }
  // The `size % 4` bytes after the last whole word are the high bytes of the key's last four bytes.
  const Lanes last_word = load_words(keys, SIZE_MAX);
#pragma GCC unroll 3
  for (unsigned remaining_bytes = 3; remaining_bytes > 0; --remaining_bytes) {
    const Lanes sum = hash + (last_word >> 8 * (4 - remaining_bytes) & 0xFF) * XXH_PRIME32_5;
    hash = size % 4 >= remaining_bytes ? (sum << 11 | sum >> 21) * XXH_PRIME32_1 : hash;
  }
  hash = (hash ^ hash >> 15) * XXH_PRIME32_2;
  hash = (hash ^ hash >> 13) * XXH_PRIME32_3;
  return hash ^ hash >> 16;
}

[[HASHRING_TARGET_AVX2, gnu::flatten]] std::size_t hash_short_keys(
    std::span<const std::string_view> keys, Point* points) {
  std::size_t hashed_count = 0;
  for (; hashed_count + lane_count <= keys.size(); hashed_count += lane_count) {
    const KeyGroup group = keys.subspan(hashed_count).first<lane_count>();
    // The bitwise OR of the sizes is an upper bound on each. The subtraction wraps around for a key
    // that is too short, so one comparison checks both ends of the size range.
    std::size_t size_bits = 0;
    std::size_t excess_size_bits = 0;
#pragma GCC unroll 8
    for (const std::string_view& key : group) {
      size_bits |= key.size();
      excess_size_bits |= key.size() - min_key_size;
    }
    if ((size_bits | excess_size_bits) >= long_key_size) {
      break;
    }
    const Lanes hashes = hash_group(group, size_bits);
    std::memcpy(points + hashed_count, &hashes, sizeof hashes);
  }
  return hashed_count;
}

}  // namespace

std::size_t hash_keys_simd(std::span<const std::string_view> keys,
                           std::span<Point> points) noexcept {
  return __builtin_cpu_supports("avx2") ? hash_short_keys(keys, points.data()) : 0;
}

}  // namespace hashring
#else
std::size_t hashring::hash_keys_simd(std::span<const std::string_view> /*keys*/,
                                     std::span<Point> /*points*/) noexcept {
  return 0;
}
#endif
