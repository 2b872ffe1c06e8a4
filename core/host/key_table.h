#pragma once

#include <hashring/hasher.h>
#include <hashring/key_source.h>
#include <hashring/types.h>
#include <hashring/workload.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

namespace hashring {

/// The index of a key in a `KeyTable`.
using KeyIndex = std::uint32_t;
inline constexpr KeyIndex no_key = std::numeric_limits<KeyIndex>::max();

/// Returns free heap memory to the kernel. Without this, the allocator retains the memory of a
/// large key list after it is freed.
void trim_heap();

/// Distinct keys, sorted by point and then by text, so that the keys of a range are contiguous.
/// Immutable.
class KeyTable {
 public:
  KeyTable() = default;
  /// A key that `list` repeats gets the highest of its costs.
  KeyTable(const KeyList& list, const Hasher& hasher);

  KeyIndex size() const { return static_cast<KeyIndex>(points_.size()); }
  std::string_view get_key(KeyIndex index) const { return keys_[index]; }
  Point get_point(KeyIndex index) const { return points_[index]; }

  /// Returns the half-open interval of the indices whose points are in `range`.
  std::pair<KeyIndex, KeyIndex> find_index_range(Range range) const;

  /// Returns the index of `key`, which hashes to `point`, or `no_key`.
  KeyIndex find_index(Point point, std::string_view key) const;

  /// Returns, for each key of this table, its index in `new_table` or `no_key`.
  std::vector<KeyIndex> map_indices_to(const KeyTable& new_table) const;

  /// Tables are equal if they have the same keys with the same costs.
  bool operator==(const KeyTable&) const = default;

  std::shared_ptr<const Workload> make_workload() const;

 private:
  KeyList keys_;
  std::vector<Point> points_;
};

}  // namespace hashring
