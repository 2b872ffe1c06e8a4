#include "test_support/policy_ring.h"

#include <fmt/format.h>
#include <hashring/errors.h>

#include <algorithm>
#include <cmath>

namespace hashring::test {
namespace {

constexpr std::size_t legacy_replica_count = 16;

}  // namespace

std::shared_ptr<const Workload> make_random_workload(std::size_t key_count, std::uint64_t seed,
                                                     double zipf_exponent) {
  // The inversion keeps the keys independent of a `PolicyRing` with the same seed.
  std::mt19937_64 generator(~seed);
  std::vector<Point> points;
  std::vector<float> costs;
  for (std::size_t rank = 1; rank <= key_count; ++rank) {
    points.push_back(static_cast<Point>(generator()));
    costs.push_back(static_cast<float>(std::pow(static_cast<double>(rank), -zipf_exponent)));
  }
  return std::make_shared<Workload>(std::move(points), std::move(costs));
}

PolicyRing::PolicyRing(std::uint64_t seed, std::shared_ptr<const Workload> reference_workload)
    : generator_(seed), reference_workload_(std::move(reference_workload)) {}

void PolicyRing::add_nodes(const NodeSpec& spec, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t node = get_node_count();
    members_.push_back({spec, generator_()});
    layout_.peers.push_back({.name = NodeName(fmt::format("host:{}", members_.back().seed)),
                             .weight = spec.weight,
                             .limit = spec.max_keys,
                             .legacy = !spec.policy});
    if (spec.policy) {
      layout_.peers[node].metadata = spec.policy->get_metadata(make_context(node));
    }
    if (i == 0 || !spec.policy) {
      publish_points(node, compute_points(node));
    } else {
      ++stats_.conflict_count;
    }
  }
}

void PolicyRing::remove_node(std::size_t node) {
  publish_points(node, {});
  members_.erase(members_.begin() + static_cast<std::ptrdiff_t>(node));
  layout_.peers.erase(layout_.peers.begin() + static_cast<std::ptrdiff_t>(node));
  std::vector<Replica> replicas(layout_.ring.replicas().begin(), layout_.ring.replicas().end());
  for (Replica& replica : replicas) {
    replica.node -= static_cast<std::uint32_t>(replica.node > node);
  }
  layout_.ring = Ring(std::move(replicas));
}

void PolicyRing::set_weight(std::size_t node, double weight) {
  layout_.peers[node].weight = members_[node].spec.weight = weight;
}

void PolicyRing::set_workload(std::size_t node, std::shared_ptr<const Workload> workload) {
  members_[node].spec.workload = std::move(workload);
}

void PolicyRing::set_workload(const std::shared_ptr<const Workload>& workload) {
  reference_workload_ = workload;
  for (std::size_t node = 0; node < get_node_count(); ++node) {
    set_workload(node, workload);
  }
}

Duration PolicyRing::run_until_stable() {
  const std::size_t max_moves = 200 + (20 * get_node_count());
  Duration now{};
  for (std::size_t move_count = 0; move_count < max_moves; ++move_count) {
    publish_metadata();
    const std::optional<Duration> move_time = run_next_move(now);
    if (!move_time) {
      return now;
    }
    now = *move_time + propagation_delay;
  }
  throw Error(fmt::format("a ring of {} nodes did not converge within {} moves", get_node_count(),
                          max_moves));
}

void PolicyRing::publish_metadata() {
  for (std::size_t node = 0; node < get_node_count(); ++node) {
    if (const Member& member = members_[node]; member.spec.policy && !member.is_suspended) {
      const std::uint64_t metadata = member.spec.policy->get_metadata(make_context(node));
      stats_.metadata_update_count +=
          static_cast<std::uint64_t>(metadata != layout_.peers[node].metadata);
      layout_.peers[node].metadata = metadata;
    }
  }
}

std::vector<std::pair<Duration, std::size_t>> PolicyRing::schedule_rebalances(Duration now) {
  std::vector<std::pair<Duration, std::size_t>> schedule;
  for (std::size_t node = 0; node < get_node_count(); ++node) {
    Member& member = members_[node];
    if (member.spec.policy && !member.is_suspended) {
      PlacementContext context = make_context(node);
      context.deferred_time = now - member.pending_since.value_or(now);
      member.pending_since.reset();
      if (const auto delay = member.spec.policy->get_rebalance_delay(context)) {
        member.pending_since = now - context.deferred_time;
        schedule.emplace_back(now + *delay, node);
      }
    }
  }
  std::ranges::sort(schedule);
  return schedule;
}

std::optional<Duration> PolicyRing::run_next_move(Duration now) {
  std::optional<Duration> move_time;
  std::size_t moving_node = 0;
  std::vector<Point> new_points;
  for (const auto& [time, node] : schedule_rebalances(now)) {
    if (move_time && time >= *move_time + propagation_delay) {
      break;
    }
    members_[node].pending_since.reset();
    std::vector<Point> points = compute_points(node);
    if (points == members_[node].points) {
      continue;
    }
    if (move_time) {
      ++stats_.conflict_count;
    } else {
      move_time = time;
      moving_node = node;
      new_points = std::move(points);
    }
  }
  if (move_time) {
    ++stats_.move_count;
    publish_points(moving_node, std::move(new_points));
  }
  return move_time;
}

PlacementContext PolicyRing::make_context(std::size_t node) const {
  return {layout_, static_cast<std::uint32_t>(node), members_[node].spec.workload.get(),
          members_[node].seed};
}

std::vector<Point> PolicyRing::compute_points(std::size_t node) {
  std::vector<Point> points(legacy_replica_count);
  if (const auto& policy = members_[node].spec.policy) {
    points = policy->compute_points(make_context(node));
  } else {
    std::ranges::generate(points, [&] { return static_cast<Point>(generator_()); });
  }
  std::ranges::sort(points);
  if (points.empty()) {
    throw Error(fmt::format("node {} placed no points", node));
  }
  if (const auto duplicate = std::ranges::adjacent_find(points); duplicate != points.end()) {
    throw Error(fmt::format("node {} placed point {} twice", node, *duplicate));
  }
  return points;
}

void PolicyRing::publish_points(std::size_t node, std::vector<Point> points) {
  std::vector<Replica> node_replicas;
  node_replicas.reserve(points.size());
  for (const Point point : points) {
    node_replicas.push_back({point, static_cast<std::uint32_t>(node)});
  }
  std::vector<Replica> other_replicas(layout_.ring.replicas().begin(),
                                      layout_.ring.replicas().end());
  std::erase_if(other_replicas, [&](Replica replica) { return replica.node == node; });
  std::vector<Replica> replicas(other_replicas.size() + node_replicas.size());
  std::ranges::merge(other_replicas, node_replicas, replicas.begin());
  Ring new_ring(std::move(replicas));
  stats_.moved_share += compute_moved_share(layout_.ring, new_ring);
  layout_.ring = std::move(new_ring);
  members_[node].points = std::move(points);
}

double PolicyRing::compute_moved_share(const Ring& old_ring, const Ring& new_ring) const {
  if (old_ring.empty() || new_ring.empty()) {
    return 0;
  }
  const auto old_replicas = old_ring.replicas();
  const auto new_replicas = new_ring.replicas();
  const auto get_boundary = [](std::span<const Replica> replicas, std::size_t index) {
    return index < replicas.size() ? replicas[index].point : ring_size;
  };
  std::uint32_t old_owner = old_replicas.back().node;
  std::uint32_t new_owner = new_replicas.back().node;
  std::size_t old_index = 0;
  std::size_t new_index = 0;
  double moved_share = 0;
  // Each iteration covers the interval up to the next replica of either ring.
  for (std::uint64_t start = 0; start < ring_size;) {
    const std::uint64_t end =
        std::min(get_boundary(old_replicas, old_index), get_boundary(new_replicas, new_index));
    moved_share += old_owner != new_owner ? get_share_between(start, end) : 0;
    if (old_index < old_replicas.size() && old_replicas[old_index].point == end) {
      old_owner = old_replicas[old_index++].node;
    }
    if (new_index < new_replicas.size() && new_replicas[new_index].point == end) {
      new_owner = new_replicas[new_index++].node;
    }
    start = end;
  }
  return moved_share;
}

double PolicyRing::get_share_between(std::uint64_t start, std::uint64_t end) const {
  if (!reference_workload_) {
    return static_cast<double>(end - start) / ring_size;
  }
  const auto points = reference_workload_->points();
  const auto get_cost_before = [&](std::uint64_t position) {
    const auto key_count =
        std::lower_bound(points.begin(), points.end(), position) - points.begin();
    return reference_workload_->cost_of_first(static_cast<std::size_t>(key_count));
  };
  return (get_cost_before(end) - get_cost_before(start)) / get_cost_before(ring_size);
}

double PolicyRing::get_fair_share(std::size_t node) const {
  double total_weight = 0;
  for (const Peer& peer : layout_.peers) {
    total_weight += peer.weight;
  }
  return layout_.peers[node].weight / total_weight;
}

std::vector<double> PolicyRing::compute_loads() const {
  std::vector<double> loads(get_node_count());
  std::uint32_t owner = layout_.ring.replicas().back().node;
  std::uint64_t start = 0;
  for (const Replica& replica : layout_.ring.replicas()) {
    loads[owner] += get_share_between(start, replica.point);
    owner = replica.node;
    start = replica.point;
  }
  loads[owner] += get_share_between(start, ring_size);
  for (std::size_t node = 0; node < get_node_count(); ++node) {
    loads[node] /= get_fair_share(node);
  }
  return loads;
}

std::vector<std::uint64_t> PolicyRing::count_keys_per_node() const {
  std::vector<std::uint64_t> key_counts(get_node_count());
  for (const Point point : reference_workload_->points()) {
    ++key_counts[layout_.ring.owner(point)];
  }
  return key_counts;
}

}  // namespace hashring::test
