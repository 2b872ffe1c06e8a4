#include "cost_index.h"

#include <algorithm>

namespace hashring::balanced {
namespace {

/// Returns the first index in [`first`, `end`) that satisfies `predicate`, or `end`. Every later
/// index must satisfy it too.
template <typename Predicate>
std::uint64_t find_first_index(std::uint64_t first, std::uint64_t end, Predicate predicate) {
  while (first < end) {
    const std::uint64_t middle = first + ((end - first) / 2);
    if (predicate(middle)) {
      end = middle;
    } else {
      first = middle + 1;
    }
  }
  return first;
}

}  // namespace

CostIndex::CostIndex(const Workload* workload)
    : workload_(workload != nullptr && workload->size() > 0 ? workload : nullptr),
      key_count_(has_key_list() ? workload_->size() : ring_size),
      total_cost_(has_key_list() ? workload_->cost_of_first(key_count_) : ring_size) {}

std::optional<Suffix> CostIndex::find_longest_suffix(Arc arc, WorkAmount max_work) const {
  const std::uint64_t min_index = count_keys_before(arc.start + std::uint64_t{1});
  const std::uint64_t end_index = count_keys_before(arc.start + arc.length);
  std::uint64_t first_index = find_first_index(min_index, end_index, [&](std::uint64_t index) {
    return get_work_between(index, end_index).is_within(max_work);
  });
  // Keys on the same point cannot be separated, so exclude all of them if only some fit.
  if (first_index > 0 && first_index < end_index &&
      get_key_position(first_index - 1) == get_key_position(first_index)) {
    first_index = count_keys_before(get_key_position(first_index) + 1);
  }
  if (first_index >= end_index) {
    return std::nullopt;
  }
  return make_suffix(arc, first_index, end_index);
}

std::optional<Suffix> CostIndex::find_shortest_suffix(Arc arc) const {
  const std::uint64_t min_index = count_keys_before(arc.start + std::uint64_t{1});
  const std::uint64_t end_index = count_keys_before(arc.start + arc.length);
  // All keys from this index to the arc's end cost 0.
  const std::uint64_t zero_cost_index = find_first_index(
      min_index, end_index,
      [&](std::uint64_t index) { return get_work_between(index, end_index).share <= 0; });
  if (zero_cost_index <= min_index) {
    return std::nullopt;
  }
  return make_suffix(arc, count_keys_before(get_key_position(zero_cost_index - 1)), end_index);
}

Arc CostIndex::find_longest_prefix(Arc arc, WorkAmount max_work) const {
  const std::uint64_t first_index = count_keys_before(arc.start);
  const std::uint64_t end_index = count_keys_before(arc.start + arc.length);
  const std::uint64_t first_excess_index =
      find_first_index(first_index, end_index, [&](std::uint64_t index) {
        return !get_work_between(first_index, index + 1).is_within(max_work);
      });
  if (first_excess_index == end_index) {
    return arc;
  }
  // Also exclude the keys on the same point as the first key that does not fit.
  const std::uint64_t prefix_end_index = count_keys_before(get_key_position(first_excess_index));
  if (prefix_end_index == first_index) {
    return {arc.start, 0};
  }
  return {arc.start, get_key_position(prefix_end_index - 1) + 1 - arc.start};
}

std::uint64_t CostIndex::count_keys_before(std::uint64_t position) const {
  if (!has_key_list()) {
    return position;
  }
  const auto points = workload_->points();
  const auto next_key = std::ranges::lower_bound(points, static_cast<Point>(position));
  return (position / ring_size * key_count_) +
         static_cast<std::uint64_t>(next_key - points.begin());
}

std::uint64_t CostIndex::get_key_position(std::uint64_t key_index) const {
  if (!has_key_list()) {
    return key_index;
  }
  return key_index < key_count_ ? workload_->points()[key_index]
                                : workload_->points()[key_index - key_count_] + ring_size;
}

double CostIndex::get_cost_before(std::uint64_t key_index) const {
  if (!has_key_list()) {
    return static_cast<double>(key_index);
  }
  return key_index <= key_count_ ? workload_->cost_of_first(key_index)
                                 : workload_->cost_of_first(key_index - key_count_) + total_cost_;
}

WorkAmount CostIndex::get_work_between(std::uint64_t first_index, std::uint64_t end_index) const {
  return {(get_cost_before(end_index) - get_cost_before(first_index)) / total_cost_,
          static_cast<std::int64_t>(end_index - first_index)};
}

Suffix CostIndex::make_suffix(Arc arc, std::uint64_t first_index, std::uint64_t end_index) const {
  // Start directly after the previous key, not at the first included one. A key on a replica's
  // point is in no suffix, so no other node could take it later.
  const std::uint64_t last_excluded_position =
      std::max<std::uint64_t>(arc.start, first_index > 0 ? get_key_position(first_index - 1) : 0);
  return {static_cast<Point>(last_excluded_position + 1), get_work_between(first_index, end_index)};
}

}  // namespace hashring::balanced
