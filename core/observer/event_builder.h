#pragma once

#include <hashring/ring_view.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "observer/heartbeat_ages.h"
#include "protocol/membership_cache.h"

namespace hashring {

/// Converts the replies to an observer's successive queries to events. It does no I/O.
class RingEventBuilder {
 public:
  /// Returns the query whose reply the next call of `build_events` expects.
  Query make_query() const;

  /// Returns the events since the previous call. The first call returns a `present` event for each
  /// live node.
  std::vector<RingEvent> build_events(const Changes& changes);

 private:
  struct RangeOwner {
    Point last;
    MemberId member;
  };

  /// Adds the claims of the members that `delta` changes to `affected_ranges_`. It is called both
  /// before and after `delta` is applied.
  void collect_claimed_ranges(const Delta& delta);
  void add_delta_events(const Delta& delta, const HeartbeatAges& ages);

  // Each of these updates the reported state, and adds an event for each difference.
  void record_member(const MemberId& id, const MemberRecord& member);
  void record_departure(const MemberId& id, RingEvent::Kind kind);
  void record_handovers();
  void record_legacy_nodes(std::span<const LegacyReplica> replicas);

  /// Splits the entry of `owners_` that contains `point`, so that an entry begins at `point`.
  void split_owner_range(std::uint64_t point);
  RingEvent& add_event(RingEvent::Kind kind, NodeName node = {});

  MembershipCache cache_;
  bool has_first_reply_ = false;
  bool recovering_ = false;
  /// The nodes that are in the ring according to the events so far.
  std::map<MemberId, double> member_weights_;
  std::set<std::string> legacy_nodes_;
  /// The most recent owner of each range, keyed by its first point. The ranges cover the ring.
  std::map<Point, RangeOwner> owners_{{0, {last_point, {}}}};
  /// The ranges whose owner the current delta may change.
  std::vector<Range> affected_ranges_;
  /// The time that `add_event` gives to an event.
  StoreTime event_time_{};
  std::vector<RingEvent> pending_events_;
};

}  // namespace hashring
