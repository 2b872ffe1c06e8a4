#include "observer/event_builder.h"

#include <array>
#include <utility>

#include "observer/ring_state_builder.h"
#include "ring/ranges.h"

namespace hashring {
namespace {

using EventKind = RingEvent::Kind;

EventKind get_departure_kind(const Change& change) {
  if (change.data == reason_expired) {
    return EventKind::expired;
  }
  return change.data == reason_crashed ? EventKind::crashed : EventKind::left;
}

}  // namespace

Query RingEventBuilder::make_query() const {
  Query query = cache_.make_query();
  query.all_leases = true;
  return query;
}

std::vector<RingEvent> RingEventBuilder::build_events(const Changes& changes) {
  const HeartbeatAges ages(changes);
  cache_.apply_changes(
      make_query(), changes, [&](const Delta& delta) { collect_claimed_ranges(delta); },
      [&](const Delta& delta) {
        // A revision equals the store's time, unless the store's clock has jumped backward.
        event_time_ =
            std::min(StoreTime(Duration(static_cast<Duration::rep>(delta.to))), changes.now);
        add_delta_events(delta, ages);
      });
  event_time_ = changes.now;
  for (const auto& [id, member] : cache_.get_members()) {
    if (ages.has_expired(id, member)) {
      record_departure(id, EventKind::expired);
    } else {
      record_member(id, member);
    }
  }
  record_legacy_nodes(cache_.get_legacy_replicas());
  has_first_reply_ = true;
  return std::exchange(pending_events_, {});
}

void RingEventBuilder::collect_claimed_ranges(const Delta& delta) {
  if (delta.from == 0) {  // A snapshot.
    affected_ranges_ = {{0, last_point}};
    return;
  }
  for (const Change& change : delta.changes) {
    if (const MemberRecord* member = cache_.find_member(change.key)) {
      affected_ranges_.append_range(get_covered_ranges(member->claims));
    }
  }
}

void RingEventBuilder::add_delta_events(const Delta& delta, const HeartbeatAges& ages) {
  const bool was_recovering = std::exchange(recovering_, cache_.is_recovering());
  if (recovering_ != was_recovering) {
    add_event(recovering_ ? EventKind::recovering : EventKind::recovered);
  }
  for (const Change& change : delta.changes) {
    const MemberRecord* member = cache_.find_member(change.key);
    if (change.kind == Change::Kind::erase) {
      record_departure(change.key, get_departure_kind(change));
    } else if (member != nullptr && !ages.has_expired(change.key, *member)) {
      record_member(change.key, *member);
    }
  }
  // A snapshot and a recovery can both drop a member without an erase that gives the reason.
  if (!recovering_ && (delta.from == 0 || was_recovering)) {
    for (const auto& [id, weight] : std::map(member_weights_)) {
      if (cache_.find_member(id) == nullptr) {
        record_departure(id, EventKind::gone);
      }
    }
  }
  collect_claimed_ranges(delta);
  record_handovers();
}

void RingEventBuilder::record_member(const MemberId& id, const MemberRecord& member) {
  const double weight = member.weight;
  const auto [entry, is_new] = member_weights_.emplace(id, weight);
  if (is_new) {
    add_event(has_first_reply_ ? EventKind::joined : EventKind::present, NodeName(id)).weight =
        weight;
  } else if (std::exchange(entry->second, weight) != weight) {
    add_event(EventKind::weight, NodeName(id)).weight = weight;
  }
}

void RingEventBuilder::record_departure(const MemberId& id, RingEvent::Kind kind) {
  if (member_weights_.erase(id) > 0) {
    add_event(kind, NodeName(id));
  }
}

void RingEventBuilder::record_handovers() {
  // The key is the previous owner and the new owner.
  std::map<std::pair<MemberId, MemberId>, std::vector<Range>> handovers;
  for (const auto& [range, member] : find_oldest_claims(
           cache_.get_members(), merge_ranges(std::exchange(affected_ranges_, {})))) {
    split_owner_range(range.first);
    split_owner_range(std::uint64_t{range.last} + 1);
    for (auto entry = owners_.find(range.first);
         entry != owners_.end() && entry->first <= range.last; entry = owners_.erase(entry)) {
      if (has_first_reply_ && entry->second.member != *member) {
        append_merged(handovers[{entry->second.member, *member}],
                      {entry->first, entry->second.last});
      }
    }
    owners_.emplace(range.first, RangeOwner{range.last, *member});
  }
  for (auto& [owner_ids, ranges] : handovers) {
    RingEvent& event = add_event(EventKind::handover, NodeName(owner_ids.second));
    event.previous = NodeName(owner_ids.first);
    event.ranges = std::move(ranges);
  }
}

void RingEventBuilder::split_owner_range(std::uint64_t point) {
  if (point == ring_size) {
    return;
  }
  const auto first = static_cast<Point>(point);
  RangeOwner& enclosing_range = std::prev(owners_.upper_bound(first))->second;
  if (owners_.emplace(first, enclosing_range).second) {
    enclosing_range.last = first - 1;
  }
}

void RingEventBuilder::record_legacy_nodes(std::span<const LegacyReplica> replicas) {
  std::set<std::string> live_nodes;
  std::set<std::string> expired_nodes;
  for (const LegacyReplica& replica : replicas) {
    (replica.expired ? expired_nodes : live_nodes).emplace(get_legacy_node_name(replica).id());
  }
  for (const std::string& name : legacy_nodes_) {
    if (!live_nodes.contains(name)) {
      const EventKind kind = expired_nodes.contains(name) ? EventKind::expired : EventKind::left;
      add_event(kind, NodeName(name)).legacy = true;
    }
  }
  for (const std::string& name : live_nodes) {
    if (!legacy_nodes_.contains(name)) {
      add_event(has_first_reply_ ? EventKind::joined : EventKind::present, NodeName(name)).legacy =
          true;
    }
  }
  legacy_nodes_ = std::move(live_nodes);
}

RingEvent& RingEventBuilder::add_event(RingEvent::Kind kind, NodeName node) {
  return pending_events_.emplace_back(RingEvent{.kind = kind, .time = event_time_, .node = node});
}

std::string_view to_text(RingEvent::Kind kind) {
  constexpr std::array names{"present", "joined", "left",     "expired",    "crashed",
                             "gone",    "weight", "handover", "recovering", "recovered"};
  return names.at(std::to_underlying(kind));
}

}  // namespace hashring
