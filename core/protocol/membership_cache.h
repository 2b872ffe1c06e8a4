#pragma once

#include <hashring/layout.h>
#include <hashring/store.h>

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "protocol/layout_builder.h"
#include "protocol/records.h"

namespace hashring {

/// A decoded copy of the store's records. It is the only code that applies replies and pushes.
class MembershipCache {
 public:
  /// Whether a delta starts at the cache's revision (`next`), was already applied (`stale`), or
  /// requires changes that the cache lacks (`gap`).
  enum class DeltaOrder : std::uint8_t { next, stale, gap };
  using DeltaCallback = std::function<void(const Delta&)>;

  /// The last change of points or members, for log messages.
  struct LayoutChange {
    MemberId member;
    std::string action;
  };

  /// Returns a query whose reply brings this cache up to date.
  Query make_query() const { return {.cursor = cursor_, .snapshot = !is_consistent_}; }

  /// Applies `changes`, the reply to `query`, and skips the deltas that pushes have already
  /// applied. `before_delta` and `after_delta` are optional. Throws the record codec's errors,
  /// which leave the cache inconsistent.
  void apply_changes(const Query& query, const Changes& changes,
                     const DeltaCallback& before_delta = {}, const DeltaCallback& after_delta = {});

  /// Classifies a pushed delta. A delta of another epoch is a `gap`.
  DeltaOrder classify_delta(const Delta& delta) const;
  /// Applies `delta`, which must be a snapshot or classified as `next`. Throws as `apply_changes`
  /// does.
  void apply_delta(const Delta& delta);

  const Cursor& get_cursor() const { return cursor_; }
  /// Returns false after a change could not be applied. Only the cursor is then valid, until a
  /// snapshot is applied.
  bool is_consistent() const { return is_consistent_; }
  bool is_verified() const { return is_verified_; }
  bool is_recovering() const { return !cursor_.epoch.empty() && !is_verified(); }
  Revision get_header_revision() const { return header_.revision; }
  Revision get_layout_revision() const { return layout_revision_; }

  const MemberMap& get_members() const { return members_; }
  /// Returns the record of `id`, or null if `id` is not a member.
  const MemberRecord* find_member(const MemberId& id) const;
  /// Returns the record that `id` had in an earlier epoch, or null if it had none or has resumed.
  const MemberRecord* find_previous_record(const MemberId& id) const;
  /// Returns the members that the store retained from an earlier epoch and that have not resumed.
  const std::set<MemberId>& get_awaited_members() const { return awaited_members_; }
  const std::map<MemberId, DepartureRecord>& get_departures() const { return departures_; }
  const std::map<MemberId, WeightRequest>& get_weight_requests() const { return weight_requests_; }
  /// Returns the name of the members' hasher, or an empty string if there are no members.
  std::string_view get_hasher() const;
  /// Returns the distinct durations of the members' leases, in ascending order.
  const std::vector<Duration>& get_lease_durations() const;
  /// These return the largest `join_revision` and `acknowledged_revision` of any member.
  Revision get_last_join_revision() const { return last_join_revision_; }
  Revision get_acknowledged_revision() const { return acknowledged_revision_; }
  const std::vector<LegacyReplica>& get_legacy_replicas() const { return legacy_replicas_; }
  bool has_legacy_nodes() const { return layout_builder_.has_legacy_nodes(); }

  /// Returns the same object until a point, a peer's field or the set of nodes changes.
  const std::shared_ptr<const Layout>& get_layout() {
    return layout_builder_.build_layout(members_);
  }
  const LayoutChange& get_last_layout_change() const { return last_layout_change_; }

 private:
  void clear_records();
  /// Returns false if `change` is a patch whose base record is not in the cache.
  bool apply_change(const Change& change);
  void put_member(const Change& change);
  bool patch_member(const Change& change);
  void erase_member(const Change& change);
  void update_max_revisions(const MemberRecord& record);
  void update_legacy_nodes();

  Cursor cursor_;
  bool is_consistent_ = true;
  bool is_verified_ = false;
  HeaderRecord header_;
  Revision layout_revision_ = 0;
  MemberMap members_;
  /// The records from earlier epochs. A resume is pushed as a patch of such a record; otherwise
  /// each of n nodes would receive n whole records during a recovery.
  MemberMap previous_members_;
  std::set<MemberId> awaited_members_;
  std::map<MemberId, DepartureRecord> departures_;
  std::map<MemberId, WeightRequest> weight_requests_;
  Revision last_join_revision_ = 0;
  Revision acknowledged_revision_ = 0;
  /// Computed on demand, and cleared when the set of members changes.
  mutable std::vector<Duration> lease_durations_;

  std::vector<LegacyReplica> legacy_replicas_;
  LayoutBuilder layout_builder_;
  LayoutChange last_layout_change_;
};

/// A range on which `member` has the oldest claim. No other member may work on it.
struct OldestClaim {
  Range range;
  /// Points to a key of the `MemberMap`.
  const MemberId* member = nullptr;
};

/// Returns which of `members` has the oldest claim (the smallest token) on each claimed point of
/// `ranges`. `ranges` and the result are sorted and disjoint.
std::vector<OldestClaim> find_oldest_claims(const MemberMap& members,
                                            std::span<const Range> ranges);

}  // namespace hashring
