#include "candidate_placement.h"

#include <algorithm>

namespace hashring::balanced {
namespace {

/// Returns the forward distance from `start` to `end`, which is `ring_size` if they are equal.
std::uint64_t get_distance(Point start, Point end) {
  return std::uint64_t{static_cast<Point>(end - start - 1)} + 1;
}

}  // namespace

OtherNodes::OtherNodes(const PlacementContext& context)
    : points_by_node(context.layout.peers.size()) {
  std::vector<Replica> replicas;
  replicas.reserve(context.layout.ring.replicas().size());
  std::ranges::copy_if(context.layout.ring.replicas(), std::back_inserter(replicas),
                       [&](Replica replica) { return replica.node != context.self_index; });
  ring = Ring(std::move(replicas));
  for (std::size_t i = 0; i < ring.replicas().size(); ++i) {
    if (ring.length(i) > 0) {
      points_by_node[ring.replicas()[i].node].push_back(ring.replicas()[i].point);
    }
  }
}

CandidatePlacement::CandidatePlacement(const PlacementContext& context,
                                       const OtherNodes& other_nodes, const CostIndex& cost_index)
    : other_nodes_(&other_nodes),
      cost_index_(&cost_index),
      self_index_(context.self_index),
      work_by_node_(context.layout.peers.size()),
      range_count_by_successor_(context.layout.peers.size()) {
  const Ring& other_ring = other_nodes.ring;
  const auto other_replicas = other_ring.replicas();
  for (std::size_t i = 0; i < other_replicas.size(); ++i) {
    work_by_node_[other_replicas[i].node] +=
        cost_index.get_work({other_replicas[i].point, other_ring.length(i)});
  }
  for (const auto [point, node] : context.layout.ring.replicas()) {
    if (node == self_index_ && other_replicas[other_ring.find(point)].point != point) {
      add_point(point);
    }
  }
}

Arc CandidatePlacement::get_arc(Point start) const {
  const auto other_replicas = other_nodes_->ring.replicas();
  const std::size_t next_index = (other_nodes_->ring.find(start) + 1) % other_replicas.size();
  std::uint64_t length = get_distance(start, other_replicas[next_index].point);
  if (!points_.empty()) {
    const auto next = std::ranges::upper_bound(points_, start);
    const Point next_self_point = next == points_.end() ? points_.front() : *next;
    length = std::min(length, get_distance(start, next_self_point));
  }
  return {start, length};
}

std::uint32_t CandidatePlacement::get_predecessor(Point point) const {
  const Replica other_replica = other_nodes_->ring.replicas()[other_nodes_->ring.find(point - 1)];
  if (points_.empty()) {
    return other_replica.node;
  }
  const auto next = std::ranges::lower_bound(points_, point);
  const Point previous_self_point = next == points_.begin() ? points_.back() : *std::prev(next);
  const bool is_self_closer =
      get_distance(previous_self_point, point) < get_distance(other_replica.point, point);
  return is_self_closer ? self_index_ : other_replica.node;
}

std::uint32_t CandidatePlacement::get_successor(Arc arc) const {
  const auto end = static_cast<Point>(arc.start + arc.length);
  return std::ranges::binary_search(points_, end) ? self_index_ : other_nodes_->ring.owner(end);
}

void CandidatePlacement::add_point(Point point) {
  const Arc arc = get_arc(point);
  const WorkAmount work = cost_index_->get_work(arc);
  const std::uint32_t donor = get_predecessor(point);
  work_by_node_[donor] -= work;
  work_by_node_[self_index_] += work;
  // Splitting a range of this node adds a range that ends at the new point.
  ++range_count_by_successor_[donor == self_index_ ? self_index_ : get_successor(arc)];
  points_.insert(std::ranges::lower_bound(points_, point), point);
}

void CandidatePlacement::remove_point(Point point) {
  const Arc arc = get_arc(point);
  const WorkAmount work = cost_index_->get_work(arc);
  const std::uint32_t recipient = get_predecessor(point);
  work_by_node_[recipient] += work;
  work_by_node_[self_index_] -= work;
  --range_count_by_successor_[recipient == self_index_ ? self_index_ : get_successor(arc)];
  points_.erase(std::ranges::lower_bound(points_, point));
}

}  // namespace hashring::balanced
