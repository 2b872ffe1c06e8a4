#pragma once

#include <hashring/store.h>

#include <map>

#include "protocol/records.h"

namespace hashring {

/// The age of each member's last lease renewal, by the store's clock. It is only for reports: nodes
/// use `ExpiryTracker` to expire members.
class HeartbeatAges {
 public:
  /// `changes` must be the reply to a query with `all_leases` set.
  explicit HeartbeatAges(const Changes& changes) {
    for (const LeaseInfo& lease : changes.leases) {
      ages_.emplace(lease.key, changes.now - lease.renewed_at);
    }
  }

  /// Returns zero if `id` has no lease.
  Duration get_age(const MemberId& id) const {
    const auto entry = ages_.find(id);
    return entry == ages_.end() ? Duration::zero() : entry->second;
  }

  bool has_expired(const MemberId& id, const MemberRecord& member) const {
    return get_age(id) >= member.lease;
  }

 private:
  std::map<MemberId, Duration> ages_;
};

}  // namespace hashring
