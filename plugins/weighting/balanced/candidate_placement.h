#pragma once

#include <hashring/weighting.h>

#include <cstdint>
#include <vector>

#include "cost_index.h"

namespace hashring::balanced {

/// The replicas of all nodes except this one: the part of the ring that a plan cannot change.
struct OtherNodes {
  explicit OtherNodes(const PlacementContext& context);

  Ring ring;
  /// For each node, its points whose ranges are not empty.
  std::vector<std::vector<Point>> points_by_node;
};

/// The ring as it would be with a modified set of points for this node. It is cheap to copy, so the
/// planner undoes a step by restoring a copy.
class CandidatePlacement {
 public:
  /// Starts with this node's current points, except those that another node also has. `other_nodes`
  /// must have a replica. It and `cost_index` must outlive this object.
  CandidatePlacement(const PlacementContext& context, const OtherNodes& other_nodes,
                     const CostIndex& cost_index);

  /// Returns this node's points, sorted.
  const std::vector<Point>& get_points() const { return points_; }
  /// Returns the work in all ranges of `node`.
  WorkAmount get_work(std::uint32_t node) const { return work_by_node_[node]; }

  /// Returns the arc from `start` to just before the next replica.
  Arc get_arc(Point start) const;
  /// Returns the node that owns `point - 1`. It gets the range if a replica at `point` is removed.
  std::uint32_t get_predecessor(Point point) const;
  /// Returns the node whose replica directly follows `arc`.
  std::uint32_t get_successor(Arc arc) const;
  /// Returns how many of this node's ranges are directly followed by a replica of `node`.
  int count_ranges_with_successor(std::uint32_t node) const {
    return range_count_by_successor_[node];
  }

  /// No node may have a replica at `point`.
  void add_point(Point point);
  /// `point` must be one of this node's points.
  void remove_point(Point point);

 private:
  const OtherNodes* other_nodes_;
  const CostIndex* cost_index_;
  std::uint32_t self_index_;
  std::vector<Point> points_;
  std::vector<WorkAmount> work_by_node_;
  std::vector<int> range_count_by_successor_;
};

}  // namespace hashring::balanced
