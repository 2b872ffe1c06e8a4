#include "protocol/layout_builder.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace hashring {
namespace {

constexpr double legacy_replicas_per_weight = 16;
constexpr auto no_index = std::numeric_limits<std::uint32_t>::max();

/// Returns a capacity of at least `count`. Successive layouts have nearly the same size, and
/// rounding gives them equal allocations, which the heap can reuse without fragmentation.
std::size_t round_up_capacity(std::size_t count) {
  const std::size_t step = std::bit_ceil(count) / 16 + 1;
  return (count / step + 1) * step;
}

/// Merges `added` with `previous`, both sorted. `new_indices` maps each node index in `previous` to
/// its new index, or to `no_index` to drop that node's replicas.
std::vector<Replica> merge_replicas(std::span<const Replica> previous,
                                    std::span<const std::uint32_t> new_indices,
                                    std::span<const Replica> added, std::size_t total_count) {
  std::vector<Replica> replicas;
  replicas.reserve(round_up_capacity(total_count));
  auto next_added = added.begin();
  for (const Replica& replica : previous) {
    const Replica reindexed{replica.point, new_indices[replica.node]};
    if (reindexed.node != no_index) {
      for (; next_added != added.end() && *next_added < reindexed; ++next_added) {
        replicas.push_back(*next_added);
      }
      replicas.push_back(reindexed);
    }
  }
  replicas.insert(replicas.end(), next_added, added.end());
  return replicas;
}

}  // namespace

void LayoutBuilder::mark_points_changed(const MemberId& id) {
  moved_members_.insert(id);
  is_stale_ = true;
}

bool LayoutBuilder::set_legacy_replicas(std::span<const LegacyReplica> replicas) {
  std::map<std::string, std::vector<Point>> live_points;
  for (const LegacyReplica& replica : replicas) {
    if (!replica.expired) {
      live_points[replica.name.substr(0, replica.name.rfind(':'))].push_back(replica.point);
    }
  }
  for (auto& [process, points] : live_points) {
    std::ranges::sort(points);
  }
  if (live_points == legacy_points_) {
    return false;
  }
  legacy_points_ = std::move(live_points);
  is_stale_ = true;
  return true;
}

// Sorting a large ring on every node at every change would dominate the cost of a handover. So the
// replicas of members that did not move are copied in order, and only the others are sorted.
const std::shared_ptr<const Layout>& LayoutBuilder::build_layout(const MemberMap& members) {
  if (!is_stale_) {
    return layout_;
  }
  const std::vector<Peer>& previous_peers = layout_->peers;
  std::vector<std::uint32_t> new_indices(previous_peers.size(), no_index);
  std::vector<Peer> peers;
  peers.reserve(round_up_capacity(members.size() + legacy_points_.size()));
  std::vector<Replica> added;
  std::size_t total_count = 0;
  const auto add_replicas = [&](const std::vector<Point>& points) {
    for (const Point point : points) {
      added.push_back({point, static_cast<std::uint32_t>(peers.size())});
    }
  };

  std::size_t previous_index = 0;
  for (const auto& [id, member] : members) {
    while (previous_index < previous_peers.size() && !previous_peers[previous_index].legacy &&
           previous_peers[previous_index].name.id() < id) {
      ++previous_index;
    }
    if (previous_index < previous_peers.size() && previous_peers[previous_index].name.id() == id &&
        !moved_members_.contains(id)) {
      new_indices[previous_index] = static_cast<std::uint32_t>(peers.size());
    } else {
      add_replicas(member.points);
    }
    total_count += member.points.size();
    peers.push_back(
        {NodeName(id), member.stopping ? 0 : member.weight, member.max_keys, member.metadata});
  }
  for (const auto& [process, points] : legacy_points_) {
    add_replicas(points);
    total_count += points.size();
    const double weight = static_cast<double>(points.size()) / legacy_replicas_per_weight;
    peers.push_back({.name = NodeName(process), .weight = weight, .legacy = true});
  }

  std::ranges::sort(added);
  Ring ring(merge_replicas(layout_->ring.replicas(), new_indices, added, total_count));
  layout_ = std::make_shared<Layout>(Layout{std::move(peers), std::move(ring)});
  is_stale_ = false;
  moved_members_.clear();
  return layout_;
}

}  // namespace hashring
