#pragma once

#include <hashring/layout.h>
#include <hashring/types.h>

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "node/deadline.h"

namespace hashring {

/// An immutable index of a node's active claims, for lookups by point.
class Ownership {
 public:
  Ownership() : Ownership(std::vector<Claim>()) {}
  /// `claims` must be sorted and disjoint.
  explicit Ownership(std::vector<Claim> claims);

  const std::vector<Claim>& get_claims() const { return claims_; }

  /// Returns the token of the claim that contains `point`, or 0 if there is none.
  Token get_token(Point point) const noexcept { return tokens_[boundaries_.find(point)]; }

  bool contains(Point point) const noexcept {
    // A shortcut for `Coverage::full` would add a branch that the CPU often mispredicts.
    return bucket_coverage_[point >> bucket_shift] != Coverage::none && get_token(point) != 0;
  }

  /// Sets `owned[i]` to `contains(points[i])`.
  void contains(std::span<const Point> points, std::span<bool> owned) const noexcept;

 private:
  /// How much of a bucket the claims cover. `none` and `full` have the bits of false and true.
  /// `partial` means that the bucket contains an end of a claim.
  enum class Coverage : std::uint8_t { none = 0, full = 1, partial = 2 };
  /// A bucket consists of the points with the same value of `point >> bucket_shift`.
  static constexpr unsigned bucket_shift = 19;

  std::vector<Claim> claims_;
  /// Has a replica at each point where the token changes.
  Ring boundaries_;
  /// `tokens_[i]` applies from boundary `i` until the next one.
  std::vector<Token> tokens_;
  /// Few buckets are `partial`, so this table answers most lookups.
  std::array<Coverage, (ring_size >> bucket_shift)> bucket_coverage_{};
};

/// The state that queries read. It is published atomically, so that a query never combines the
/// claims of one lease with the deadline of another.
struct Snapshot {
  Deadline<> deadline{};
  std::shared_ptr<const Ownership> ownership = std::make_shared<Ownership>();
  std::shared_ptr<const Layout> layout = std::make_shared<Layout>();
};

/// Provides the latest snapshot to any thread. Each thread caches the snapshot and validates its
/// cache with one atomic load, so it locks the mutex only for its first query after a `publish`.
class SnapshotPublisher {
 public:
  SnapshotPublisher();

  void publish(Snapshot snapshot);
  /// Returns the latest snapshot with shared ownership. Always locks the mutex.
  std::shared_ptr<const Snapshot> get_shared() const;

  /// Returns the latest snapshot from the calling thread's cache. The reference is valid until that
  /// thread's next call of `get_cached` on any publisher.
  const Snapshot& get_cached() const noexcept {
    const CacheEntry& entry = cache_[cache_index_];
    return entry.generation == generation_.load(std::memory_order_acquire) ? *entry.snapshot
                                                                           : refresh_cache();
  }

 private:
  /// A thread that queries several nodes needs a cache entry for each.
  static constexpr std::size_t cache_size = 16;

  struct CacheEntry {
    std::uint64_t generation;
    const Snapshot* snapshot;
  };

  const Snapshot& refresh_cache() const noexcept;

  /// The initial-exec model avoids a call of `__tls_get_addr` for each query. The array must stay
  /// small: if the library is loaded with dlopen, it comes out of glibc's static TLS surplus, and
  /// dlopen fails when that is exhausted.
  static inline constinit thread_local std::array<CacheEntry, cache_size> cache_
      [[gnu::tls_model("initial-exec")]]{};

  std::size_t cache_index_;
  /// Unique in the process, so that publishers with the same `cache_index_` never match each
  /// other's entries.
  std::atomic<std::uint64_t> generation_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> latest_snapshot_;
};

}  // namespace hashring
