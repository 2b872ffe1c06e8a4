#include "protocol/expiry_tracker.h"

#include <algorithm>

#include "protocol/timing.h"

namespace hashring {
namespace {

/// Bounds the number of samples during a burst of writes.
constexpr Duration min_sample_interval = std::chrono::milliseconds(10);

}  // namespace

void ExpiryTracker::reset() { *this = ExpiryTracker(); }

std::vector<LeaseFilter> ExpiryTracker::make_filters(const MembershipCache& cache,
                                                     LocalTime now) const {
  std::vector<LeaseFilter> filters;
  for (const Duration lease : cache.get_lease_durations()) {
    // A live member renews three times in half a lease, so in a healthy ring no lease matches.
    const auto first_newer_sample =
        std::ranges::upper_bound(samples_, now - lease / 2, {}, &Sample::received_at);
    if (first_newer_sample != samples_.begin()) {
      filters.push_back({lease, std::prev(first_newer_sample)->renewal_count});
    }
  }
  return filters;
}

void ExpiryTracker::on_reply(const Changes& changes, const MembershipCache& cache,
                             const MemberId& self, LocalTime now) {
  const std::vector<Duration>& leases = cache.get_lease_durations();
  add_sample(changes.renewal_count, leases.empty() ? Duration() : leases.back(), now);
  overdue_leases_.clear();
  for (const LeaseInfo& lease_info : changes.leases) {
    const MemberRecord* member = cache.find_member(lease_info.key);
    const auto sample =
        std::ranges::lower_bound(samples_, lease_info.renewal, {}, &Sample::renewal_count);
    if (member == nullptr || lease_info.key == self || sample == samples_.end()) {
      continue;
    }
    // The sample determines the safe interval. The store's clock only selects a time within it.
    const LocalTime lease_end = now + (lease_info.renewed_at - changes.now) + member->lease;
    const LocalTime min_expiry_time =
        sample->received_at + Timing{member->lease}.get_min_expiry_age();
    const LocalTime max_expiry_time = sample->received_at + member->lease;
    overdue_leases_.push_back({lease_info.key, lease_info.renewal,
                               std::clamp(lease_end, min_expiry_time, max_expiry_time)});
  }
  std::ranges::sort(overdue_leases_, {}, &OverdueLease::expiry_time);
}

void ExpiryTracker::add_sample(std::uint64_t renewal_count, Duration longest_lease, LocalTime now) {
  first_sample_time_ = std::min(first_sample_time_, now);
  last_sample_time_ = now;
  // Replacing the last sample with a later one is safe, because it can only postpone an expiry.
  if (samples_.size() > 1 &&
      now - samples_[samples_.size() - 2].received_at < min_sample_interval) {
    samples_.pop_back();
  }
  if (samples_.empty() || renewal_count > samples_.back().renewal_count) {
    samples_.push_back({renewal_count, now});
  }
  while (samples_.size() > 1 && samples_[1].received_at + longest_lease < now) {
    samples_.pop_front();
  }
}

LocalTime ExpiryTracker::get_next_expiry_time(const MembershipCache& cache) const {
  const auto first_overdue = std::ranges::find_if(overdue_leases_, [&](const OverdueLease& lease) {
    return cache.find_member(lease.member) != nullptr;
  });
  return first_overdue == overdue_leases_.end() ? LocalTime::max() : first_overdue->expiry_time;
}

std::vector<Condition> ExpiryTracker::get_expiry_conditions(const MembershipCache& cache,
                                                            LocalTime now) const {
  std::vector<Condition> conditions;
  for (const OverdueLease& lease : overdue_leases_) {
    if (lease.expiry_time <= now && cache.find_member(lease.member) != nullptr) {
      conditions.push_back({lease.member, lease.renewal, Condition::Field::renewal});
    }
  }
  return conditions;
}

}  // namespace hashring
