#include "host/key_table.h"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <compare>
#include <ranges>

namespace hashring {
namespace {

struct HashedKey {
  Point point;
  std::uint32_t list_index;
};

/// Returns the distinct keys of `list`, sorted by point and then by text.
std::vector<HashedKey> sort_distinct_keys(const KeyList& list, const Hasher& hasher) {
  std::vector<HashedKey> keys;
  keys.reserve(list.size());
  for (std::uint32_t list_index = 0; list_index < list.size(); ++list_index) {
    keys.push_back({hasher.ring_point(list[list_index]), list_index});
  }
  // Duplicates are sorted by descending cost, so that `unique` keeps the highest cost.
  std::ranges::sort(keys, [&](HashedKey a, HashedKey b) {
    if (a.point != b.point) {
      return a.point < b.point;
    }
    return std::pair(list[a.list_index], list.cost(b.list_index)) <
           std::pair(list[b.list_index], list.cost(a.list_index));
  });
  const auto duplicates = std::ranges::unique(keys, [&](HashedKey a, HashedKey b) {
    return a.point == b.point && list[a.list_index] == list[b.list_index];
  });
  keys.erase(duplicates.begin(), duplicates.end());
  return keys;
}

}  // namespace

void trim_heap() { ::malloc_trim(0); }

KeyTable::KeyTable(const KeyList& list, const Hasher& hasher) {
  std::vector<std::uint32_t> list_indices;
  list_indices.reserve(list.size());
  points_.reserve(list.size());
  for (const auto [point, list_index] : sort_distinct_keys(list, hasher)) {
    points_.push_back(point);
    list_indices.push_back(list_index);
  }
  trim_heap();

  // The text is copied in ring order, so that a handover reads it sequentially instead of causing a
  // cache miss for each key. Prefetching a block of keys overlaps the cache misses of the copy.
  keys_.reserve(list_indices.size(), list.bytes());
  std::array<std::string_view, 64> block;
  for (std::size_t begin = 0; begin < list_indices.size(); begin += block.size()) {
    const std::size_t key_count = std::min(block.size(), list_indices.size() - begin);
    for (std::size_t i = 0; i < key_count; ++i) {
      block[i] = list[list_indices[begin + i]];
      __builtin_prefetch(block[i].data());
    }
    for (std::size_t i = 0; i < key_count; ++i) {
      keys_.add(block[i], list.cost(list_indices[begin + i]));
    }
  }
}

std::pair<KeyIndex, KeyIndex> KeyTable::find_index_range(Range range) const {
  return {std::ranges::lower_bound(points_, range.first) - points_.begin(),
          std::ranges::upper_bound(points_, range.last) - points_.begin()};
}

KeyIndex KeyTable::find_index(Point point, std::string_view key) const {
  const auto [begin, end] = find_index_range({point, point});
  const auto candidates = std::views::iota(begin, end);
  const auto match = std::ranges::lower_bound(candidates, key, {},
                                              [this](KeyIndex index) { return keys_[index]; });
  return match != candidates.end() && keys_[*match] == key ? *match : no_key;
}

std::vector<KeyIndex> KeyTable::map_indices_to(const KeyTable& new_table) const {
  std::vector<KeyIndex> new_indices(size(), no_key);
  for (KeyIndex old_index = 0, new_index = 0; old_index < size() && new_index < new_table.size();) {
    const Point old_point = get_point(old_index);
    const Point new_point = new_table.get_point(new_index);
    const auto ordering = old_point != new_point
                              ? old_point <=> new_point
                              : get_key(old_index) <=> new_table.get_key(new_index);
    if (std::is_eq(ordering)) {
      new_indices[old_index++] = new_index++;
    } else {
      ++(std::is_lt(ordering) ? old_index : new_index);
    }
  }
  return new_indices;
}

std::shared_ptr<const Workload> KeyTable::make_workload() const {
  std::vector<float> costs(keys_.has_costs() ? size() : 0);
  for (KeyIndex index = 0; index < costs.size(); ++index) {
    costs[index] = keys_.cost(index);
  }
  return std::make_shared<const Workload>(points_, std::move(costs));
}

}  // namespace hashring
