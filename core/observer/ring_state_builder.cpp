#include "observer/ring_state_builder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "observer/heartbeat_ages.h"
#include "protocol/epoch_recovery.h"
#include "protocol/timing.h"
#include "ring/ranges.h"

namespace hashring {
namespace {

using NodeState = NodeReport::State;

double to_share(std::uint64_t point_count) {
  return static_cast<double>(point_count) / static_cast<double>(ring_size);
}

NodeState get_member_state(const MemberRecord& member, std::optional<double> requested_weight) {
  if (member.stopping) {
    return NodeState::stopping;
  }
  if (requested_weight.value_or(member.weight) > 0) {
    return NodeState::working;
  }
  const bool is_drained = member.weight == 0 && member.points.empty() && member.claims.empty();
  return is_drained ? NodeState::idle : NodeState::draining;
}

NodeReport make_member_report(const MembershipCache& cache, const MemberId& id,
                              const HeartbeatAges& ages) {
  const MemberRecord& member = *cache.find_member(id);
  const bool is_expired = ages.has_expired(id, member);
  const auto entry = cache.get_weight_requests().find(id);
  const WeightRequest request =
      entry == cache.get_weight_requests().end() ? WeightRequest() : entry->second;
  const std::optional<double> requested_weight =
      request.revision > member.weight_revision ? std::optional(request.weight) : std::nullopt;
  return {.name = NodeName(id),
          .state = is_expired ? NodeState::expired : get_member_state(member, requested_weight),
          .weight = member.weight,
          .limit = member.max_keys,
          .replicas = member.points.size(),
          .claimed = is_expired ? 0 : get_ring_share(member.claims),
          .heartbeat_age = ages.get_age(id),
          .requested_weight = requested_weight,
          .weight_request_revision = std::max(request.revision, member.weight_revision)};
}

/// Returns an upper bound that assumes default settings. It is an estimate, because each node times
/// the recovery on its local clock.
Duration estimate_remaining_recovery_time(const MembershipCache& cache, const Changes& changes) {
  const Duration longest_lease = get_longest_reported_lease(cache);
  const Duration recovery_wait = longest_lease > Duration::zero() ? longest_lease : max_lease;
  return std::clamp(changes.epoch_start + recovery_wait - changes.now, Duration::zero(),
                    recovery_wait);
}

void add_live_nodes(RingState& state, const MembershipCache& live_cache,
                    const HeartbeatAges& ages) {
  const std::vector<Peer>& peers = state.layout->peers;
  const std::vector<std::uint64_t> point_counts = state.layout->ring.shares(peers.size());
  double total_weight = 0;
  for (const Peer& peer : peers) {
    total_weight += peer.weight;
  }
  // The peers that are not legacy nodes have the same order as the members.
  auto member = live_cache.get_members().begin();
  for (std::size_t i = 0; i < peers.size(); ++i) {
    NodeReport node{.name = peers[i].name, .legacy = true, .weight = peers[i].weight};
    if (!peers[i].legacy) {
      node = make_member_report(live_cache, member->first, ages);
      ++member;
    }
    node.share = to_share(point_counts[i]);
    node.fair = total_weight > 0 ? peers[i].weight / total_weight : 0;
    state.nodes.push_back(node);
  }
}

/// Also adds the expired members to `state.nodes`, which must already list the live nodes.
void add_member_replicas(RingState& state, const MembershipCache& cache,
                         const HeartbeatAges& ages) {
  std::size_t next_live_index = 0;
  for (const auto& [id, member] : cache.get_members()) {
    const bool is_expired = ages.has_expired(id, member);
    const std::size_t node_index = is_expired ? state.nodes.size() : next_live_index++;
    if (is_expired) {
      state.nodes.push_back(make_member_report(cache, id, ages));
    }
    for (const Point point : member.points) {
      state.replicas.push_back(
          {point, id, node_index, 0, state.nodes[node_index].heartbeat_age, is_expired});
    }
  }
}

/// Also adds the legacy nodes whose replicas have all expired to `state.nodes`.
void add_legacy_replicas(RingState& state, const MembershipCache& cache, StoreTime now) {
  std::map<std::string, std::size_t> node_indices;
  for (std::size_t i = 0; i < state.nodes.size(); ++i) {
    if (state.nodes[i].legacy) {
      node_indices.emplace(state.nodes[i].name.id(), i);
    }
  }
  for (const LegacyReplica& replica : cache.get_legacy_replicas()) {
    const NodeName name = get_legacy_node_name(replica);
    const auto [entry, is_new] = node_indices.emplace(name.id(), state.nodes.size());
    if (is_new) {
      state.nodes.push_back({.name = name, .state = NodeState::expired, .legacy = true});
    }
    const Duration age = now - replica.heartbeat;
    NodeReport& node = state.nodes[entry->second];
    // A live node reports only its live replicas.
    if (!replica.expired || !node.live()) {
      node.heartbeat_age = node.replicas++ == 0 ? age : std::min(node.heartbeat_age, age);
    }
    state.replicas.push_back({replica.point, replica.name, entry->second, 0, age, replica.expired});
  }
}

/// Sorts `state.replicas` in the order of `state.layout->ring`, so that the live replicas have the
/// same sequence in both, and sets the share of each live replica.
void compute_replica_shares(RingState& state) {
  std::ranges::sort(state.replicas, {}, [](const ReplicaReport& replica) {
    return std::pair(replica.start, replica.node);
  });
  std::size_t ring_index = 0;
  for (ReplicaReport& replica : state.replicas) {
    if (!replica.expired) {
      replica.share = to_share(state.layout->ring.length(ring_index++));
    }
  }
}

/// Appends `entry` to `entries`, or extends the last element if it is adjacent and has the same
/// node and holder.
void append_waiting_range(std::vector<WaitingRange>& entries, const WaitingRange& entry) {
  if (!entries.empty() && entries.back().range.last + 1 == entry.range.first &&
      entries.back().node == entry.node && entries.back().holder == entry.holder) {
    entries.back().range.last = entry.range.last;
  } else {
    entries.push_back(entry);
  }
}

/// Returns the ranges that `layout` assigns to a member that does not have the oldest claim on
/// them.
std::vector<WaitingRange> find_waiting_ranges(const Layout& layout,
                                              const MembershipCache& live_cache) {
  std::vector<WaitingRange> waiting_ranges;
  if (layout.ring.empty()) {
    return waiting_ranges;
  }
  const std::vector<OldestClaim> claims =
      find_oldest_claims(live_cache.get_members(), std::array{Range{0, last_point}});
  const std::span<const Replica> replicas = layout.ring.replicas();
  auto claim = claims.begin();
  // Each iteration handles a segment [begin, end) with one assigned node and at most one claim.
  for (std::uint64_t begin = 0, end = 0; begin < ring_size; begin = end) {
    const auto point = static_cast<Point>(begin);
    const auto next_replica = std::ranges::upper_bound(replicas, point, {}, &Replica::point);
    end = next_replica == replicas.end() ? ring_size : next_replica->point;
    if (claim != claims.end() && claim->range.last < begin) {
      ++claim;
    }
    NodeName holder;
    if (claim != claims.end() && claim->range.contains(point)) {
      holder = NodeName(*claim->member);
      end = std::min(end, std::uint64_t{claim->range.last} + 1);
    } else if (claim != claims.end()) {
      end = std::min<std::uint64_t>(end, claim->range.first);
    }
    const Peer& peer = layout.peers[layout.ring.owner(point)];
    if (!peer.legacy && holder != peer.name) {
      append_waiting_range(waiting_ranges,
                           {{point, static_cast<Point>(end - 1)}, peer.name, holder});
    }
  }
  return waiting_ranges;
}

/// Returns a copy of `cache` without its expired members. The store still lists them until a live
/// node removes them, and the ring may have no live node.
MembershipCache copy_without_expired_members(const MembershipCache& cache,
                                             const HeartbeatAges& ages) {
  const Cursor& cursor = cache.get_cursor();
  MembershipCache live_cache = cache;
  Delta removals{cursor.epoch, cursor.revision, cursor.revision};
  for (const auto& [id, member] : cache.get_members()) {
    if (ages.has_expired(id, member)) {
      removals.changes.push_back({Change::Kind::erase, id, reason_expired});
    }
  }
  if (!removals.changes.empty()) {
    live_cache.apply_delta(removals);
  }
  return live_cache;
}

}  // namespace

NodeName get_legacy_node_name(const LegacyReplica& replica) {
  return NodeName(std::string_view(replica.name).substr(0, replica.name.rfind(':')));
}

RingState build_ring_state(const MembershipCache& cache, const Changes& changes) {
  const HeartbeatAges ages(changes);
  MembershipCache live_cache = copy_without_expired_members(cache, ages);
  RingState state{.hasher = std::string(cache.get_hasher()),
                  .revision = cache.get_cursor().revision,
                  .now = changes.now};
  if (cache.is_recovering()) {
    state.recovery_left = estimate_remaining_recovery_time(cache, changes);
  }
  state.layout = live_cache.get_layout();
  add_live_nodes(state, live_cache, ages);
  add_member_replicas(state, cache, ages);
  add_legacy_replicas(state, cache, changes.now);
  for (const MemberId& id : cache.get_awaited_members()) {
    state.nodes.push_back({.name = NodeName(id), .state = NodeState::awaited});
  }
  compute_replica_shares(state);
  state.waiting = find_waiting_ranges(*state.layout, live_cache);
  return state;
}

const WaitingRange* RingState::waiting_at(Point point) const {
  const auto candidate = std::ranges::lower_bound(
      waiting, point, {}, [](const WaitingRange& entry) { return entry.range.last; });
  return candidate != waiting.end() && candidate->range.contains(point) ? &*candidate : nullptr;
}

std::string_view to_text(NodeReport::State state) {
  constexpr std::array names{"working", "draining", "idle", "stopping", "expired", "awaited"};
  return names.at(std::to_underlying(state));
}

}  // namespace hashring
