#pragma once

#include <hashring/store.h>

#include "protocol/membership_cache.h"

namespace hashring {

/// Decides when an unverified epoch may be verified: when no unknown member can still be working.
class EpochRecovery {
 public:
  EpochRecovery(Duration lease, Duration recovery_wait)
      : lease_(lease), recovery_wait_(recovery_wait) {}

  /// Starts the recovery wait. Must be called for the first reply from a new epoch, before `cache`
  /// applies that reply.
  void on_new_epoch(const MembershipCache& cache, LocalTime now);
  /// Updates the verification time from the members that have resumed. This takes linear time, so a
  /// node calls it for replies but not for pushes. That is sufficient, because the last member to
  /// resume sees all the others in its reply.
  void on_reply(const MembershipCache& cache, const Changes& changes);

  /// Returns the earliest time at which the node may verify the epoch.
  LocalTime get_verification_time() const { return verification_time_; }

  /// These return the values for the same-named fields of `MemberRecord` and `DepartureRecord`.
  std::uint64_t get_members_digest() const { return members_digest_; }
  Duration get_longest_lease() const { return longest_lease_; }

 private:
  Duration lease_;
  Duration recovery_wait_;
  LocalTime wait_start_time_{};
  LocalTime verification_time_ = LocalTime::max();
  /// These two describe the members of the last verified epoch that this node cached.
  std::uint64_t members_digest_ = 0;
  Duration longest_lease_{};
};

/// Returns whether `cache`, whose epoch is unverified, has records of members of an earlier epoch.
bool has_earlier_members(const MembershipCache& cache);

/// Returns the largest `longest_lease` of the members and departures in `cache`, or 0 if there are
/// none.
Duration get_longest_reported_lease(const MembershipCache& cache);

}  // namespace hashring
