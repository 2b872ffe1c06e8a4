#pragma once

#include <hashring/ring_view.h>

#include "protocol/membership_cache.h"

namespace hashring {

/// Returns the `host:pid` of the legacy node that `replica` belongs to.
NodeName get_legacy_node_name(const LegacyReplica& replica);

/// Returns the state of the ring in `cache`, except for `RingState::ring`. `changes` is the last
/// reply that `cache` applied, and must list every lease.
RingState build_ring_state(const MembershipCache& cache, const Changes& changes);

}  // namespace hashring
