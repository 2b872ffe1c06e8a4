#pragma once

#include <hashring/hold.h>

#include <array>
#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "node/snapshot.h"
#include "util/release_guard.h"

namespace hashring {

/// A claim that the node has released or lost, and on which work may still be running.
struct DrainingClaim {
  Claim claim;
  /// `HoldRegistry::get_expired_lease_count` while the claim was active. If the count has changed,
  /// the claim's lease has expired.
  std::uint64_t expired_lease_count = 0;
  /// The claim stays in the store until the last copy of this guard is destroyed.
  ReleaseGuard release_guard;
};

/// Returns the element of the sorted `draining_claims` that contains `point`, or null.
const DrainingClaim* find_draining_claim(std::span<const DrainingClaim> draining_claims,
                                         Point point);

struct HoldShard;

/// Tracks the holds on one node's keys. Thread-safe.
class HoldRegistry {
 public:
  HoldRegistry();
  ~HoldRegistry();
  HoldRegistry(const HoldRegistry&) = delete;
  HoldRegistry& operator=(const HoldRegistry&) = delete;

  /// Returns a hold on `point`, or an empty hold if the node does not own `point`.
  Hold acquire_hold(Point point) const;

  /// Returns a revoked hold that delays the release of `draining_claim`.
  Hold acquire_draining_hold(const DrainingClaim& draining_claim) const;

  /// Gives each hold in the sorted `draining_claims` a copy of its claim's release guard. Call it
  /// after publishing a snapshot without those claims. Returns the stop sources to signal.
  std::vector<std::stop_source> revoke_holds(std::span<const DrainingClaim> draining_claims);

  /// Permanently invalidates all existing holds. Call it when the lease has expired, before
  /// publishing a snapshot with a new lease.
  void invalidate_holds();
  /// Returns the number of calls of `invalidate_holds`.
  std::uint64_t get_expired_lease_count() const { return expired_lease_count_; }

  SnapshotPublisher& get_snapshot_publisher() const { return *publisher_; }

 private:
  /// Threads are distributed over the shards to reduce lock contention.
  static constexpr std::size_t shard_count = 16;

  std::shared_ptr<SnapshotPublisher> publisher_ = std::make_shared<SnapshotPublisher>();
  std::atomic<std::uint64_t> expired_lease_count_ = 0;
  /// The shards are reference-counted, because a hold may outlive the registry.
  std::array<HoldShard*, shard_count> shards_{};
};

}  // namespace hashring
