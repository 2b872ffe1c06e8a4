#pragma once

#include <hashring/stats.h>
#include <hashring/types.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace hashring {

/// Tracks a node's own claims from assignment to release. Every list of claims is sorted.
class ClaimTracker {
 public:
  /// The order of the enumerators matters: states are compared with `<` and `>=`.
  enum class State : std::uint8_t {
    unsent,    ///< Assigned to the node, but not yet written to the store.
    sent,      ///< Part of a write that is in flight.
    waiting,   ///< Stored with a token. An older claim may still block it.
    active,    ///< The node owns the range and works on it.
    draining,  ///< Released or lost, but its work has not ended.
    orphaned,  ///< Draining, and its member was removed from the store.
  };

  /// Adds claims for the unclaimed parts of `assigned`, and gives up the claims outside `assigned`.
  /// Returns the claims that changed from active to draining.
  std::vector<Claim> set_assigned_ranges(std::span<const Range> assigned, LocalTime now);

  /// Returns whether the claims have changed since the last `prepare_write`.
  bool has_unwritten_changes() const { return has_unwritten_changes_; }
  /// Returns the claims to write to the member's record, and marks the unsent ones as sent.
  std::vector<Claim> prepare_write();
  /// Records that the prepared write was applied, and gives its new claims `token`.
  void confirm_write(Token token);
  /// Records that the prepared write may have failed, so that its new claims are written again.
  void mark_write_unconfirmed();

  /// Makes the next write claim the waiting ranges again, under a new token.
  void reissue_waiting_claims();
  /// Activates the waiting claims within `ranges`, and returns those parts.
  std::vector<Claim> activate_claims(std::span<const Range> ranges, LocalTime now);

  /// Deletes the claim on `range`, whose work has ended. `range` must be that of a claim that
  /// `set_assigned_ranges` returned.
  void mark_drained(Range range, LocalTime now);

  /// Drops the claims that were never active, since their tokens belong to an earlier epoch.
  void drop_inactive_claims();
  /// Handles the removal of the node's member: drops the inactive claims and orphans the others. An
  /// orphaned range is neither written nor claimed again until it has drained.
  void orphan_claims();

  std::vector<Claim> get_claims_in_state(State state) const;
  bool has_waiting_claims() const {
    return std::ranges::contains(entries_, State::waiting, &Entry::state);
  }
  bool empty() const { return entries_.empty(); }
  /// Returns the time at which each draining or orphaned claim began to drain.
  std::vector<LocalTime> get_drain_start_times() const;

  const Histogram& get_acquisition_times() const { return acquisition_times_; }
  const Histogram& get_release_times() const { return release_times_; }

 private:
  struct Entry {
    Claim claim;
    State state = State::unsent;
    /// The time at which the range was assigned, or began to drain.
    LocalTime start_time{};
  };

  /// Sorted and disjoint.
  std::vector<Entry> entries_;
  bool has_unwritten_changes_ = false;
  Histogram acquisition_times_;
  Histogram release_times_;
};

}  // namespace hashring
