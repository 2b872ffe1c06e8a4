#pragma once

// Each function adds the conditions and writes of one ring operation to `transaction`. `cache`
// supplies the revisions that the conditions expect.

#include <hashring/store.h>

#include <span>

#include "protocol/membership_cache.h"

namespace hashring {

/// Makes `transaction` fail if the layout revision differs from that in `cache`.
void require_same_layout(Transaction& transaction, const MembershipCache& cache);

/// Rewrites the layout record, so that concurrent placements fail. A repeated call has no effect.
void add_layout_change(Transaction& transaction);

/// Admits a new member to a verified epoch. The caller adds the member's record.
void add_join(Transaction& transaction, const MembershipCache& cache);

/// Admits the member `id` of an earlier epoch to an unverified one. The caller adds its record.
void add_resume(Transaction& transaction, const MembershipCache& cache, const MemberId& id);

/// Erases the member `id`. `reason` is one of the `reason_` constants.
void add_removal(Transaction& transaction, const MembershipCache& cache, const MemberId& id,
                 const char* reason);

/// Replaces the member `id` of an unverified epoch with `departure`.
void add_departure(Transaction& transaction, const MembershipCache& cache, const MemberId& id,
                   const DepartureRecord& departure);

/// Marks the epoch as verified, and erases the records that remain from earlier epochs.
void add_verification(Transaction& transaction, const MembershipCache& cache);

/// Requests that each of `members` change its weight to `weight`.
void add_weight_request(Transaction& transaction, const MembershipCache& cache,
                        std::span<const MemberId> members, double weight);

}  // namespace hashring
