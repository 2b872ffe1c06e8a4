#pragma once

#include <hashring/store.h>

#include <deque>
#include <vector>

#include "protocol/membership_cache.h"

namespace hashring {

/// Decides when another member's lease has expired.
///
/// Each reply yields a sample: the store's renewal counter, and the local time of receipt. A
/// renewal whose number is at most a sample's counter happened before that sample was received.
/// This bounds the renewal's age without relying on the store's clock.
class ExpiryTracker {
 public:
  /// Discards the samples. They are valid only while the node observes one store history without
  /// interruption.
  void reset();

  /// Returns query filters that select the leases that may expire before the next heartbeat.
  std::vector<LeaseFilter> make_filters(const MembershipCache& cache, LocalTime now) const;

  /// Records a sample, and the overdue leases in `changes` except that of `self`. `cache` must
  /// already have applied `changes`.
  void on_reply(const Changes& changes, const MembershipCache& cache, const MemberId& self,
                LocalTime now);

  /// Returns when the first sample since `reset` was received, or `LocalTime::max()` if there is
  /// none.
  LocalTime get_first_sample_time() const { return first_sample_time_; }
  /// Returns when the last sample was received, or `LocalTime()` if there is none.
  LocalTime get_last_sample_time() const { return last_sample_time_; }

  /// Returns the earliest time at which an overdue member of `cache` may be removed, or
  /// `LocalTime::max()` if none is overdue.
  LocalTime get_next_expiry_time(const MembershipCache& cache) const;

  /// Returns one condition for each member that may be removed at `now`. The condition fails if
  /// that member has renewed its lease since.
  std::vector<Condition> get_expiry_conditions(const MembershipCache& cache, LocalTime now) const;

 private:
  struct Sample {
    std::uint64_t renewal_count;
    LocalTime received_at;
  };

  struct OverdueLease {
    MemberId member;
    std::uint64_t renewal;
    LocalTime expiry_time;
  };

  void add_sample(std::uint64_t renewal_count, Duration longest_lease, LocalTime now);

  /// In ascending order of both fields.
  std::deque<Sample> samples_;
  LocalTime first_sample_time_ = LocalTime::max();
  LocalTime last_sample_time_{};
  /// In ascending order of `expiry_time`.
  std::vector<OverdueLease> overdue_leases_;
};

}  // namespace hashring
