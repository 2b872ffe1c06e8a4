#include "node/hold_registry.h"

#include <algorithm>
#include <forward_list>
#include <mutex>

namespace hashring {

/// The state of one hold, guarded by its shard's mutex. Slots are reused to avoid allocation.
struct HoldSlot {
  HoldShard* shard = nullptr;
  HoldSlot* next_free = nullptr;
  Point point = 0;
  bool in_use = false;
  bool lease_expired = false;
  /// Set when the hold is revoked.
  ReleaseGuard release_guard{};
  /// Its state is created by the first call of `Hold::stop_token`, because that allocates.
  std::stop_source stop_source{std::nostopstate};
};

struct alignas(64) HoldShard {
  std::mutex mutex;
  HoldSlot* first_free = nullptr;
  /// One for each hold, and one for the registry.
  std::size_t reference_count = 1;
  std::forward_list<HoldSlot> slots;
  std::shared_ptr<const SnapshotPublisher> publisher;
};

namespace {

/// Returns a number that is unique to the calling thread.
std::size_t get_thread_number() {
  static std::atomic<std::size_t> next_number = 1;
  // The initial-exec model avoids a call of `__tls_get_addr` for each hold. The variable must stay
  // small: if the library is loaded with dlopen, it comes out of glibc's static TLS surplus.
  static constinit thread_local std::size_t number [[gnu::tls_model("initial-exec")]] = 0;
  if (number == 0) {
    number = next_number++;
  }
  return number;
}

/// Requires `shard.mutex`.
HoldSlot& allocate_slot(HoldShard& shard, Point point) {
  HoldSlot& slot =
      shard.first_free != nullptr ? *shard.first_free : shard.slots.emplace_front(HoldSlot{&shard});
  shard.first_free = slot.next_free;
  ++shard.reference_count;
  slot.point = point;
  slot.in_use = true;
  slot.lease_expired = false;
  return slot;
}

/// Drops one reference to `shard`, and deletes it if that was the last. `lock` holds its mutex.
void release_shard(HoldShard* shard, std::unique_lock<std::mutex> lock) {
  const bool is_last_reference = --shard->reference_count == 0;
  lock.unlock();
  if (is_last_reference) {
    delete shard;
  }
}

}  // namespace

HoldRegistry::HoldRegistry() {
  for (HoldShard*& shard : shards_) {
    shard = new HoldShard();
    shard->publisher = publisher_;
  }
}

HoldRegistry::~HoldRegistry() {
  for (HoldShard* shard : shards_) {
    release_shard(shard, std::unique_lock(shard->mutex));
  }
}

Hold HoldRegistry::acquire_hold(Point point) const {
  if (!publisher_->get_cached().ownership->contains(point)) {
    return {};
  }
  HoldShard& shard = *shards_[get_thread_number() % shard_count];
  // The snapshot is read again under the lock. During a concurrent release, either this snapshot
  // already lacks the range, or `revoke_holds` locks the shard later and finds the new hold.
  const std::scoped_lock lock(shard.mutex);
  const Snapshot& snapshot = publisher_->get_cached();
  const Token token = snapshot.ownership->get_token(point);
  if (token == 0 || snapshot.deadline.has_passed()) {
    return {};
  }
  return {&allocate_slot(shard, point), token};
}

Hold HoldRegistry::acquire_draining_hold(const DrainingClaim& draining_claim) const {
  HoldShard& shard = *shards_[get_thread_number() % shard_count];
  const std::scoped_lock lock(shard.mutex);
  HoldSlot& slot = allocate_slot(shard, draining_claim.claim.range.first);
  slot.release_guard = draining_claim.release_guard;
  slot.lease_expired = draining_claim.expired_lease_count != expired_lease_count_;
  return {&slot, draining_claim.claim.token};
}

std::vector<std::stop_source> HoldRegistry::revoke_holds(
    std::span<const DrainingClaim> draining_claims) {
  std::vector<std::stop_source> stop_sources;
  for (HoldShard* shard : shards_) {
    const std::scoped_lock lock(shard->mutex);
    for (HoldSlot& slot : shard->slots) {
      const DrainingClaim* draining_claim = slot.in_use && !slot.release_guard
                                                ? find_draining_claim(draining_claims, slot.point)
                                                : nullptr;
      if (draining_claim != nullptr) {
        slot.release_guard = draining_claim->release_guard;
        if (slot.stop_source.stop_possible()) {
          stop_sources.push_back(slot.stop_source);
        }
      }
    }
  }
  return stop_sources;
}

void HoldRegistry::invalidate_holds() {
  ++expired_lease_count_;
  for (HoldShard* shard : shards_) {
    const std::scoped_lock lock(shard->mutex);
    for (HoldSlot& slot : shard->slots) {
      slot.lease_expired = true;
    }
  }
}

const DrainingClaim* find_draining_claim(std::span<const DrainingClaim> draining_claims,
                                         Point point) {
  const auto candidate = std::ranges::partition_point(
      draining_claims, [&](const DrainingClaim& entry) { return entry.claim.range.last < point; });
  return candidate != draining_claims.end() && candidate->claim.range.contains(point) ? &*candidate
                                                                                      : nullptr;
}

bool Hold::valid() const {
  if (slot_ == nullptr) {
    return false;
  }
  const std::scoped_lock lock(slot_->shard->mutex);
  slot_->lease_expired =
      slot_->lease_expired || slot_->shard->publisher->get_cached().deadline.has_passed();
  return !slot_->lease_expired;
}

std::stop_token Hold::stop_token() const {
  if (slot_ == nullptr) {
    std::stop_source stopped_source;
    stopped_source.request_stop();
    return stopped_source.get_token();
  }
  const std::scoped_lock lock(slot_->shard->mutex);
  if (!slot_->stop_source.stop_possible()) {
    slot_->stop_source = std::stop_source();
    if (slot_->release_guard) {
      // The source is new, so this runs no stop callback under the lock.
      slot_->stop_source.request_stop();
    }
  }
  return slot_->stop_source.get_token();
}

void Hold::release_slot() noexcept {
  HoldShard* shard = slot_->shard;
  std::unique_lock lock(shard->mutex);
  // The guard's deleter may lock the protocol's mutex, so it must run after `release_shard` has
  // unlocked the shard.
  const ReleaseGuard release_guard = std::move(slot_->release_guard);
  slot_->stop_source = std::stop_source(std::nostopstate);
  slot_->in_use = false;
  slot_->next_free = std::exchange(shard->first_free, slot_);
  release_shard(shard, std::move(lock));
}

}  // namespace hashring
