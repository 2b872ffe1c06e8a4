#pragma once

#include <hashring/ring.h>
#include <hashring/workload.h>

#include <cstdint>
#include <optional>

namespace hashring::balanced {

/// The `length` consecutive points that begin at `start`. An arc may wrap around the ring's end.
struct Arc {
  Point start = 0;
  std::uint64_t length = 0;
};

/// The size of a set of keys, by cost and by count.
struct WorkAmount {
  /// The fraction of the total cost of all keys, from 0 to 1.
  double share = 0;
  std::int64_t key_count = 0;

  /// `key_count` must not be 0.
  double get_share_per_key() const { return share / static_cast<double>(key_count); }
  bool is_within(WorkAmount max_work) const {
    return share <= max_work.share && key_count <= max_work.key_count;
  }
  WorkAmount& operator+=(WorkAmount other) {
    return *this = {share + other.share, key_count + other.key_count};
  }
  WorkAmount& operator-=(WorkAmount other) {
    return *this = {share - other.share, key_count - other.key_count};
  }
};

/// The last part of an arc, which a node takes by adding a replica at `start`. It never includes
/// the arc's first point, where the owner's replica is.
struct Suffix {
  Point start = 0;
  WorkAmount work;
};

/// Measures the work in any arc, by binary search in the sorted keys. Without a key list, every
/// point of the ring counts as one key of cost 1.
class CostIndex {
 public:
  /// `workload` must outlive this object. A null or empty one means that there is no key list.
  explicit CostIndex(const Workload* workload);

  bool has_key_list() const { return workload_ != nullptr; }
  std::uint64_t get_key_count() const { return key_count_; }
  double get_mean_key_share() const { return 1 / static_cast<double>(key_count_); }
  WorkAmount get_work(Arc arc) const {
    return get_work_between(count_keys_before(arc.start),
                            count_keys_before(arc.start + arc.length));
  }

  /// Returns the longest suffix of `arc` that is within `max_work`, unless it would have no key.
  std::optional<Suffix> find_longest_suffix(Arc arc, WorkAmount max_work) const;
  /// Returns the suffix of `arc` with the fewest keys whose cost is above 0, if there is one.
  std::optional<Suffix> find_shortest_suffix(Arc arc) const;
  /// Returns the prefix of `arc` with the most keys that is within `max_work`. It may be empty.
  Arc find_longest_prefix(Arc arc, WorkAmount max_work) const;

 private:
  // These methods treat the ring as two consecutive copies, so that no arc wraps. A position is
  // below `2 * ring_size`, and a key index is below `2 * key_count_`.

  /// The result is also the index of the first key at or after `position`.
  std::uint64_t count_keys_before(std::uint64_t position) const;
  std::uint64_t get_key_position(std::uint64_t key_index) const;
  double get_cost_before(std::uint64_t key_index) const;
  /// Returns the work of the keys from `first_index` to just before `end_index`.
  WorkAmount get_work_between(std::uint64_t first_index, std::uint64_t end_index) const;
  Suffix make_suffix(Arc arc, std::uint64_t first_index, std::uint64_t end_index) const;

  const Workload* workload_;
  std::uint64_t key_count_;
  double total_cost_;
};

}  // namespace hashring::balanced
