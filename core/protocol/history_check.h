#pragma once

#include <hashring/types.h>

#include "protocol/membership_cache.h"

namespace hashring {

/// Protects a new member from a store that was rolled back to an older copy. The new member has no
/// history to compare with, and the copy may lack claims that are in use. So it starts no work
/// until a member that has passed this check acknowledges its join, in a write that the store
/// checks against that member's history, or until every earlier member is removed.
///
/// The write that releases a range includes the acknowledgement, so the check normally adds no
/// delay to a join.
class HistoryCheck {
 public:
  bool has_passed() const { return has_passed_; }
  void reset() {
    has_passed_ = false;
    acknowledgement_time_ = LocalTime::max();
  }

  /// Must be called after each change of `cache`. The epoch must be verified, and `self` must be
  /// this node's record in `cache`.
  void update(const MembershipCache& cache, const MemberRecord& self, LocalTime now);

  /// Returns whether the next write must acknowledge the joins in the cache.
  bool must_acknowledge() const { return acknowledgement_time_ != LocalTime::max(); }
  /// Returns when to write the acknowledgement if no other write has included it by then.
  LocalTime get_acknowledgement_time() const { return acknowledgement_time_; }

 private:
  bool has_passed_ = false;
  LocalTime acknowledgement_time_ = LocalTime::max();
};

}  // namespace hashring
