#include <hashring/ring.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "ring/ranges.h"

namespace hashring {

Ring::Ring(std::vector<Replica> replicas) : replicas_(std::move(replicas)) {
  if (!std::ranges::is_sorted(replicas_)) {
    std::ranges::sort(replicas_);
  }
  // The lookup table has about four buckets per replica while it fits in the L1 cache (2^13
  // entries), and at most one per replica for larger rings.
  const auto size_bit_width = static_cast<unsigned>(std::bit_width(replicas_.size() | 1U));
  const unsigned bucket_bit_count = std::max(size_bit_width - 1, std::min(size_bit_width + 2, 13U));
  shift_ = 32 - bucket_bit_count;
  bucket_offsets_.assign((std::size_t{1} << bucket_bit_count) + 1, 0);
  for (const Replica& replica : replicas_) {
    ++bucket_offsets_[(replica.point >> shift_) + 1];
  }
  std::partial_sum(bucket_offsets_.begin(), bucket_offsets_.end(), bucket_offsets_.begin());
}

std::size_t Ring::count_replicas_up_to(Point point, std::size_t bucket) const noexcept {
  const auto begin = replicas_.begin();
  const auto upper_bound =
      std::ranges::upper_bound(begin + bucket_offsets_[bucket], begin + bucket_offsets_[bucket + 1],
                               point, {}, &Replica::point);
  return static_cast<std::size_t>(upper_bound - begin);
}

std::vector<Range> Ring::ranges(std::uint32_t node) const {
  std::vector<Range> owned_ranges;
  // The last replica's range wraps around to the start of the ring.
  if (!empty() && replicas_.back().node == node && replicas_.front().point > 0) {
    owned_ranges.push_back({0, replicas_.front().point - 1});
  }
  for (std::size_t i = 0; i < replicas_.size(); ++i) {
    if (replicas_[i].node == node && length(i) > 0) {
      const std::uint64_t end = std::min(replicas_[i].point + length(i), ring_size);
      append_merged(owned_ranges, {replicas_[i].point, static_cast<Point>(end - 1)});
    }
  }
  return owned_ranges;
}

std::vector<Range> Ring::ranges_if_added(std::span<const Point> points) const {
  // A new point's range ends at the next replica, so a ring of only the new points and their
  // successors gives the same ranges.
  constexpr std::uint32_t existing_node = 0;
  constexpr std::uint32_t new_node = 1;
  std::vector<Replica> reduced_replicas;
  for (const Point point : points) {
    reduced_replicas.push_back({point, new_node});
    if (!empty()) {
      reduced_replicas.push_back(
          {replicas_[(find(point) + 1) % replicas_.size()].point, existing_node});
    }
  }
  return Ring(std::move(reduced_replicas)).ranges(new_node);
}

std::vector<std::uint64_t> Ring::shares(std::size_t node_count) const {
  std::vector<std::uint64_t> point_counts(node_count);
  for (std::size_t i = 0; i < replicas_.size(); ++i) {
    if (replicas_[i].node < node_count) {
      point_counts[replicas_[i].node] += length(i);
    }
  }
  return point_counts;
}

}  // namespace hashring
