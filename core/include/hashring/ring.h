#pragma once

#include <hashring/export.h>
#include <hashring/types.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace hashring {

/// One point of a node. The node is assigned the range from `point` to just before the next
/// replica, wrapping around the ring.
struct Replica {
  Point point = 0;
  std::uint32_t node = 0;

  auto operator<=>(const Replica&) const = default;
};

/// Assigns each point to a node, identified by its index. If replicas share a point, the one with
/// the highest node index gets the range. Immutable, and therefore thread-safe.
class HASHRING_EXPORT Ring {
 public:
  Ring() = default;
  /// `replicas` may be in any order. Takes linear time if they are sorted.
  explicit Ring(std::vector<Replica> replicas);

  bool empty() const { return replicas_.empty(); }
  /// Sorted by point, then node.
  std::span<const Replica> replicas() const { return replicas_; }

  /// Returns the index of the last replica at or before `point`, wrapping around. The ring must not
  /// be empty.
  std::size_t find(Point point) const noexcept {
    // `end_index` counts the replicas at or before `point`. Most buckets have at most two.
    const std::size_t count = replicas_.size();
    const std::size_t bucket = point >> shift_;
    std::size_t end_index = bucket_offsets_[bucket];
    if (end_index + 2 < count && replicas_[end_index + 2].point > point) [[likely]] {
      end_index += static_cast<std::size_t>(replicas_[end_index].point <= point) +
                   static_cast<std::size_t>(replicas_[end_index + 1].point <= point);
    } else {
      end_index = count_replicas_up_to(point, bucket);
    }
    return (end_index == 0 ? count : end_index) - 1;
  }

  /// Returns the node that `point` is assigned to. The ring must not be empty.
  std::uint32_t owner(Point point) const noexcept { return replicas_[find(point)].node; }

  /// Returns the number of points that the replica at `index` covers, from 0 to `ring_size`.
  std::uint64_t length(std::size_t index) const noexcept {
    const std::uint64_t end = index + 1 < replicas_.size() ? replicas_[index + 1].point
                                                           : replicas_.front().point + ring_size;
    return end - replicas_[index].point;
  }

  /// Returns the ranges assigned to `node`, sorted, with adjacent ranges merged.
  std::vector<Range> ranges(std::uint32_t node) const;

  /// Returns the ranges that a new node would get with `points`, which no replica may have yet.
  std::vector<Range> ranges_if_added(std::span<const Point> points) const;

  /// Returns the number of points assigned to each node with an index below `node_count`.
  std::vector<std::uint64_t> shares(std::size_t node_count) const;

 private:
  std::size_t count_replicas_up_to(Point point, std::size_t bucket) const noexcept;

  std::vector<Replica> replicas_;
  /// A bucket is a value of a point's top bits. Holds the number of replicas in lower buckets, for
  /// each bucket and for one past the last.
  std::vector<std::uint32_t> bucket_offsets_;
  unsigned shift_ = 0;
};

}  // namespace hashring
