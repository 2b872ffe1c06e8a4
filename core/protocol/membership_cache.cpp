#include "protocol/membership_cache.h"

#include <algorithm>
#include <queue>

#include "protocol/record_codec.h"

namespace hashring {
namespace {

const MemberRecord* find_record(const MemberMap& members, const MemberId& id) {
  const auto found = members.find(id);
  return found == members.end() ? nullptr : &found->second;
}

/// Applies `change` to `records` if its key begins with `prefix`. `decode_record()` returns the new
/// record.
template <typename Record, typename Decode>
void update_prefixed_record(std::map<MemberId, Record>& records, std::string_view prefix,
                            const Change& change, Decode decode_record) {
  if (!change.key.starts_with(prefix)) {
    return;
  }
  const MemberId id = change.key.substr(prefix.size());
  if (change.kind == Change::Kind::erase) {
    records.erase(id);
  } else {
    records[id] = decode_record();
  }
}

struct ClaimPart {
  Range range;
  Token token;
  const MemberId* member;
};

/// Returns the intersections of all members' claims with `ranges`, sorted.
std::vector<ClaimPart> collect_claim_parts(const MemberMap& members,
                                           std::span<const Range> ranges) {
  std::vector<ClaimPart> parts;
  for (const auto& [id, member] : members) {
    auto range = ranges.begin();
    auto claim = member.claims.begin();
    while (range != ranges.end() && claim != member.claims.end()) {
      if (range->overlaps(claim->range)) {
        const Range intersection{std::max(range->first, claim->range.first),
                                 std::min(range->last, claim->range.last)};
        parts.push_back({intersection, claim->token, &id});
      }
      if (range->last < claim->range.last) {
        ++range;
      } else {
        ++claim;
      }
    }
  }
  std::ranges::sort(parts, {}, &ClaimPart::range);
  return parts;
}

}  // namespace

void MembershipCache::apply_changes(const Query& query, const Changes& changes,
                                    const DeltaCallback& before_delta,
                                    const DeltaCallback& after_delta) {
  if (changes.cursor.epoch.empty()) {
    apply_delta({});
  }
  const bool push_applied = cursor_ != query.cursor;
  for (const Delta& delta : changes.deltas) {
    const bool is_applicable = delta.from == 0 ? !push_applied || delta.epoch != cursor_.epoch ||
                                                     delta.to >= cursor_.revision
                                               : classify_delta(delta) == DeltaOrder::next;
    if (!is_applicable) {
      continue;
    }
    if (before_delta) {
      before_delta(delta);
    }
    apply_delta(delta);
    if (after_delta && is_consistent_) {
      after_delta(delta);
    }
  }
  if (!legacy_replicas_.empty() || !changes.legacy_replicas.empty()) {
    legacy_replicas_ = changes.legacy_replicas;
    update_legacy_nodes();
  }
}

MembershipCache::DeltaOrder MembershipCache::classify_delta(const Delta& delta) const {
  if (delta.epoch != cursor_.epoch || !is_consistent_) {
    return DeltaOrder::gap;
  }
  if (delta.to <= cursor_.revision) {
    return DeltaOrder::stale;
  }
  return delta.from == cursor_.revision ? DeltaOrder::next : DeltaOrder::gap;
}

void MembershipCache::apply_delta(const Delta& delta) {
  const bool was_verified = is_verified() && delta.from != 0;
  if (delta.from == 0) {
    clear_records();
    cursor_.epoch = delta.epoch;
  }
  cursor_.revision = delta.to;
  is_consistent_ = is_verified_ = false;  // Both remain false if a decoder throws.
  is_consistent_ = std::ranges::all_of(delta.changes,
                                       [&](const Change& change) { return apply_change(change); });
  is_verified_ =
      is_consistent_ && !cursor_.epoch.empty() && header_.verified_epoch == cursor_.epoch;
  if (is_verified_ && !was_verified) {
    previous_members_.clear();
    update_legacy_nodes();
  }
}

void MembershipCache::clear_records() {
  members_.merge(previous_members_);
  previous_members_ = std::exchange(members_, {});
  header_ = {};
  layout_revision_ = last_join_revision_ = acknowledged_revision_ = 0;
  awaited_members_.clear();
  departures_.clear();
  weight_requests_.clear();
  lease_durations_.clear();
  layout_builder_.mark_peers_changed();
}

bool MembershipCache::apply_change(const Change& change) {
  const Revision revision = change.kind == Change::Kind::erase ? 0 : change.revision;
  if (change.key == layout_key) {
    layout_revision_ = revision;
  } else if (change.key == header_key) {
    header_ = revision == 0 ? HeaderRecord() : decode_header(change.data, revision);
  } else if (!is_member_key(change.key)) {
    // Unknown keys belong to a later release, and are ignored.
    update_prefixed_record(weight_requests_, weight_key_prefix, change,
                           [&] { return decode_weight_request(change.data, revision); });
    update_prefixed_record(departures_, departure_key_prefix, change,
                           [&] { return decode_departure(change.data); });
  } else if (change.kind == Change::Kind::patch) {
    return patch_member(change);
  } else if (change.kind == Change::Kind::erase) {
    erase_member(change);
  } else if (change.data.empty()) {
    awaited_members_.insert(change.key);
  } else {
    put_member(change);
  }
  return true;
}

void MembershipCache::put_member(const Change& change) {
  MemberRecord record = decode_member(change.data, change.revision);
  update_max_revisions(record);
  if (members_.insert_or_assign(change.key, std::move(record)).second) {
    awaited_members_.erase(change.key);
    previous_members_.erase(change.key);
    lease_durations_.clear();
    last_layout_change_ = {change.key, "joined"};
  }
  layout_builder_.mark_points_changed(change.key);
}

bool MembershipCache::patch_member(const Change& change) {
  auto member = members_.lower_bound(change.key);
  if (member == members_.end() || member->first != change.key) {
    member = members_.insert(member, previous_members_.extract(change.key));
    awaited_members_.erase(change.key);
    lease_durations_.clear();
    layout_builder_.mark_peers_changed();
  }
  const auto effect = member == members_.end()
                          ? std::nullopt
                          : apply_member_patch(member->second, change.data, change.revision);
  if (!effect) {
    return false;
  }
  const MemberRecord& record = member->second;
  update_max_revisions(record);
  if (effect->points_changed) {
    layout_builder_.mark_points_changed(change.key);
    const char* action = record.weight == 0 ? "is draining" : "moved its points";
    last_layout_change_ = {change.key, record.stopping ? "is stopping" : action};
  } else if (effect->peer_changed) {
    layout_builder_.mark_peers_changed();
  }
  return true;
}

void MembershipCache::erase_member(const Change& change) {
  awaited_members_.erase(change.key);
  if (members_.erase(change.key) > 0) {
    // A node that reads a snapshot must get the same values as one that applied every delta.
    last_join_revision_ = acknowledged_revision_ = 0;
    for (const auto& [id, member] : members_) {
      update_max_revisions(member);
    }
    lease_durations_.clear();
    layout_builder_.mark_peers_changed();
    const bool is_failure = change.data == reason_expired || change.data == reason_crashed;
    last_layout_change_ = {change.key, is_failure ? change.data : reason_left};
  }
}

void MembershipCache::update_max_revisions(const MemberRecord& record) {
  last_join_revision_ = std::max(last_join_revision_, record.join_revision);
  acknowledged_revision_ = std::max(acknowledged_revision_, record.acknowledged_revision);
}

void MembershipCache::update_legacy_nodes() {
  // If Redis lost the records but not the legacy sorted set, it reports a member's mirror points as
  // legacy replicas until that member resumes.
  std::erase_if(legacy_replicas_,
                [&](const LegacyReplica& replica) { return members_.contains(replica.name); });
  if (layout_builder_.set_legacy_replicas(legacy_replicas_)) {
    last_layout_change_ = {"the legacy nodes", "changed"};
  }
}

const MemberRecord* MembershipCache::find_member(const MemberId& id) const {
  return find_record(members_, id);
}

const MemberRecord* MembershipCache::find_previous_record(const MemberId& id) const {
  return find_record(previous_members_, id);
}

std::string_view MembershipCache::get_hasher() const {
  return members_.empty() ? std::string_view() : members_.begin()->second.hasher;
}

const std::vector<Duration>& MembershipCache::get_lease_durations() const {
  if (lease_durations_.empty()) {
    for (const auto& [id, member] : members_) {
      if (!std::ranges::contains(lease_durations_, member.lease)) {
        lease_durations_.push_back(member.lease);
      }
    }
    std::ranges::sort(lease_durations_);
  }
  return lease_durations_;
}

std::vector<OldestClaim> find_oldest_claims(const MemberMap& members,
                                            std::span<const Range> ranges) {
  const std::vector<ClaimPart> parts = collect_claim_parts(members, ranges);
  // This is a sweep line. `open_parts` holds the parts that begin at or before `position`, with the
  // oldest on top.
  const auto is_newer = [](const ClaimPart& a, const ClaimPart& b) { return a.token > b.token; };
  std::priority_queue<ClaimPart, std::vector<ClaimPart>, decltype(is_newer)> open_parts(is_newer);
  std::vector<OldestClaim> oldest_claims;
  auto next_part = parts.begin();
  for (std::uint64_t position = 0; position < ring_size;) {
    for (; next_part != parts.end() && next_part->range.first <= position; ++next_part) {
      open_parts.push(*next_part);
    }
    while (!open_parts.empty() && open_parts.top().range.last < position) {
      open_parts.pop();
    }
    std::uint64_t end = next_part == parts.end() ? ring_size : next_part->range.first;
    if (!open_parts.empty()) {
      end = std::min(end, std::uint64_t{open_parts.top().range.last} + 1);
      oldest_claims.push_back(
          {{static_cast<Point>(position), static_cast<Point>(end - 1)}, open_parts.top().member});
    }
    position = end;
  }
  return oldest_claims;
}

}  // namespace hashring
