#include "node/snapshot.h"

#include <pthread.h>

#include <algorithm>
#include <bit>

namespace hashring {
namespace {

std::atomic<std::uint64_t> next_generation = 1;
std::atomic<std::size_t> next_cache_index = 0;

}  // namespace

Ownership::Ownership(std::vector<Claim> claims) : claims_(std::move(claims)) {
  std::vector<Replica> boundaries;
  const auto add_boundary = [&](std::uint64_t point, Token token) {
    boundaries.push_back({static_cast<Point>(point), 0});
    tokens_.push_back(token);
  };
  std::uint64_t next_point = 0;
  for (const Claim& claim : claims_) {
    if (next_point < claim.range.first) {
      add_boundary(next_point, 0);
    }
    add_boundary(claim.range.first, claim.token);
    next_point = std::uint64_t{claim.range.last} + 1;
    const std::size_t first_bucket = claim.range.first >> bucket_shift;
    const std::size_t last_bucket = claim.range.last >> bucket_shift;
    std::fill(bucket_coverage_.begin() + first_bucket, bucket_coverage_.begin() + last_bucket,
              Coverage::full);
    bucket_coverage_.at(first_bucket) = bucket_coverage_.at(last_bucket) = Coverage::partial;
  }
  if (next_point < ring_size) {
    add_boundary(next_point, 0);
  }
  boundaries_ = Ring(std::move(boundaries));
}

void Ownership::contains(std::span<const Point> points, std::span<bool> owned) const noexcept {
#pragma GCC unroll 8
  for (std::size_t i = 0; i < points.size(); ++i) {
    const Coverage coverage = bucket_coverage_[points[i] >> bucket_shift];
    if (coverage == Coverage::partial) [[unlikely]] {
      owned[i] = get_token(points[i]) != 0;
    } else {
      owned[i] = std::bit_cast<bool>(coverage);
    }
  }
}

SnapshotPublisher::SnapshotPublisher()
    : cache_index_(next_cache_index++ % cache_size),
      generation_(next_generation++),
      latest_snapshot_(std::make_shared<Snapshot>()) {}

void SnapshotPublisher::publish(Snapshot snapshot) {
  // After the swap, this holds the previous snapshot, and destroys it outside the lock.
  std::shared_ptr<const Snapshot> swapped_snapshot =
      std::make_shared<Snapshot>(std::move(snapshot));
  const std::scoped_lock lock(mutex_);
  latest_snapshot_.swap(swapped_snapshot);
  generation_ = next_generation++;
}

std::shared_ptr<const Snapshot> SnapshotPublisher::get_shared() const {
  const std::scoped_lock lock(mutex_);
  return latest_snapshot_;
}

const Snapshot& SnapshotPublisher::refresh_cache() const noexcept {
  // The array that owns a thread's cached snapshots is under a pthread key, not a thread_local,
  // because queries may come from destructors that run after those of thread_locals.
  using SnapshotArray = std::array<std::shared_ptr<const Snapshot>, cache_size>;
  static const pthread_key_t key = [] {
    pthread_key_t new_key{};
    ::pthread_key_create(&new_key, [](void* value) {
      cache_ = {};
      delete static_cast<SnapshotArray*>(value);
    });
    return new_key;
  }();
  auto* owned_snapshots = static_cast<SnapshotArray*>(::pthread_getspecific(key));
  if (owned_snapshots == nullptr) {
    owned_snapshots = std::make_unique<SnapshotArray>().release();
    ::pthread_setspecific(key, owned_snapshots);
  }
  // The evicted snapshot is destroyed after the mutex is unlocked.
  const std::shared_ptr<const Snapshot> evicted_snapshot =
      std::move((*owned_snapshots)[cache_index_]);
  const std::scoped_lock lock(mutex_);
  (*owned_snapshots)[cache_index_] = latest_snapshot_;
  cache_[cache_index_] = {generation_, latest_snapshot_.get()};
  return *latest_snapshot_;
}

}  // namespace hashring
