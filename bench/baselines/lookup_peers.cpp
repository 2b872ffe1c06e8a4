#include "baselines/lookup_peers.h"

#include <libmemcached/memcached.h>
#include <zlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <random>

#include "harness/throw_unless.h"
#include "harness/timing.h"

namespace hashring::bench {
namespace {

using KeySpan = std::span<const std::string_view>;

constexpr std::size_t max_ketama_node_count = 100;

/// A ring of random points with random owners, which is searched with `std::upper_bound`.
class SortedRing {
 public:
  explicit SortedRing(std::size_t node_count)
      : points_(points_per_node * node_count), owners_(points_.size() + 1) {
    std::mt19937 random(1);
    std::ranges::generate(points_, [&] { return static_cast<Point>(random()); });
    std::ranges::sort(points_);
    std::ranges::generate(owners_,
                          [&] { return static_cast<std::uint16_t>(random() % node_count); });
    // The range after the last point wraps around to the first point.
    owners_.front() = owners_.back();
  }

  std::size_t find_owner(Point point) const {
    const auto successor = std::upper_bound(points_.begin(), points_.end(), point);
    return owners_[static_cast<std::size_t>(successor - points_.begin())];
  }

 private:
  static constexpr std::size_t points_per_node = 160;

  std::vector<Point> points_;
  std::vector<std::uint16_t> owners_;
};

class MaglevTable {
 public:
  /// In round-robin order, each node fills the next empty slot of its own probe sequence.
  explicit MaglevTable(std::size_t node_count) : owners_(slot_count, no_owner) {
    std::mt19937 random(1);
    std::vector<std::pair<std::size_t, std::size_t>> probes(node_count);
    for (auto& [slot, stride] : probes) {
      slot = random() % slot_count;
      stride = 1 + (random() % (slot_count - 1));
    }
    for (std::size_t filled_count = 0; filled_count < slot_count; ++filled_count) {
      const std::size_t node_index = filled_count % node_count;
      auto& [slot, stride] = probes[node_index];
      while (owners_[slot] != no_owner) {
        slot = (slot + stride) % slot_count;
      }
      owners_[slot] = static_cast<std::uint16_t>(node_index);
    }
  }

  std::size_t find_owner(Point point) const { return owners_[point % slot_count]; }

 private:
  static constexpr std::uint32_t slot_count = 65'537;
  static constexpr auto no_owner = std::numeric_limits<std::uint16_t>::max();

  std::vector<std::uint16_t> owners_;
};

/// The server addresses only determine the points on the ring; no connection is opened.
double measure_ketama_ns(const ScenarioRun& run, std::size_t node_count, KeySpan keys) {
  double min_ns = std::numeric_limits<double>::infinity();
  for (const memcached_hash_t algorithm : {MEMCACHED_HASH_DEFAULT, MEMCACHED_HASH_FNV1A_32,
                                           MEMCACHED_HASH_MURMUR, MEMCACHED_HASH_MURMUR3}) {
    const std::unique_ptr<memcached_st, void (*)(memcached_st*)> ring(memcached_create(nullptr),
                                                                      memcached_free);
    if (memcached_failed(memcached_behavior_set_key_hash(ring.get(), algorithm))) {
      continue;
    }
    for (std::size_t node_index = 0; node_index < node_count; ++node_index) {
      memcached_server_add(ring.get(), "127.0.0.1", static_cast<in_port_t>(1 + node_index));
    }
    const memcached_return_t status =
        memcached_behavior_set_distribution(ring.get(), MEMCACHED_DISTRIBUTION_CONSISTENT_KETAMA);
    throw_unless(memcached_success(status) && memcached_server_count(ring.get()) == node_count,
                 "libmemcached failed to build a ketama ring of {} servers", node_count);
    const auto find_owner = [&](std::string_view key) {
      return memcached_generate_hash(ring.get(), key.data(), key.size());
    };
    min_ns = std::min(min_ns, measure_ns_per_key(run, keys, find_owner));
  }
  return min_ns;
}

template <typename HashFunction>
PeerLookupTimes measure_with_hash_function(const ScenarioRun& run, std::size_t node_count,
                                           KeySpan keys, HashFunction hash_key) {
  const SortedRing sorted_ring(node_count);
  const MaglevTable maglev_table(node_count);
  const auto results = std::make_unique<bool[]>(keys.size());
  const auto search_sorted_ring = [&](std::string_view key) {
    return sorted_ring.find_owner(hash_key(key));
  };
  const auto run_maglev_batch = [&] {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      results[i] = maglev_table.find_owner(hash_key(keys[i])) == 0;
    }
    return static_cast<std::size_t>(results[0]);
  };
  return {.upper_bound_ns = measure_ns_per_key(run, keys, search_sorted_ring),
          .maglev_ns = measure_ns_per_call(run, keys.size(), run_maglev_batch),
          .ketama_ns = node_count <= max_ketama_node_count
                           ? std::optional(measure_ketama_ns(run, node_count, keys))
                           : std::nullopt};
}

}  // namespace

PeerLookupTimes measure_peer_lookups(const ScenarioRun& run, std::size_t node_count,
                                     const Hasher& hasher, KeySpan keys) {
  if (hasher.name() == "xxhash") {
    return measure_with_hash_function(run, node_count, keys,
                                      [](std::string_view key) __attribute__((flatten)) {
                                        return XXH32(key.data(), key.size(), 0);
                                      });
  }
  if (hasher.name() == "crc32") {
    return measure_with_hash_function(run, node_count, keys, [](std::string_view key) {
      return static_cast<Point>(crc32_z(0, reinterpret_cast<const Bytef*>(key.data()), key.size()));
    });
  }
  return measure_with_hash_function(run, node_count, keys,
                                    [&](std::string_view key) { return hasher.ring_point(key); });
}

}  // namespace hashring::bench
