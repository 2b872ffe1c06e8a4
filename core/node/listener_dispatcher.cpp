#include "node/listener_dispatcher.h"

#include <algorithm>

#include "ring/ranges.h"
#include "util/exceptions.h"

namespace hashring {

ListenerDispatcher::ListenerDispatcher(const Listeners& listeners, const HoldRegistry& holds,
                                       Logger log,
                                       std::function<void(std::vector<DrainingClaim>)> on_progress)
    : holds_(holds), log_(std::move(log)), on_progress_(std::move(on_progress)) {
  for (const auto& listener : listeners) {
    listener_states_.push_back({listener, {}});
  }
}

void ListenerDispatcher::schedule_dispatch(std::span<const DrainingClaim> draining_claims) {
  const std::scoped_lock lock(mutex_);
  pending_releases_.append_range(draining_claims);
  has_pending_changes_ = true;
  if (!std::exchange(is_dispatching_, true)) {
    executor_.post([this] { dispatch_until_idle(); });
  }
}

bool ListenerDispatcher::is_idle() const {
  const std::scoped_lock lock(mutex_);
  return !is_dispatching_;
}

Hold ListenerDispatcher::acquire_draining_hold(Point point) const {
  const DrainingClaim* draining_claim =
      is_dispatcher_thread() ? find_draining_claim(current_releases_, point) : nullptr;
  return draining_claim != nullptr ? holds_.acquire_draining_hold(*draining_claim) : Hold();
}

void ListenerDispatcher::dispatch_until_idle() {
  std::unique_lock lock(mutex_);
  while (has_pending_changes_) {
    // Releases have priority over acquisitions, and each iteration reads the latest state.
    std::vector<DrainingClaim> draining_claims = std::exchange(pending_releases_, {});
    has_pending_changes_ = !draining_claims.empty();
    lock.unlock();
    if (draining_claims.empty()) {
      dispatch_acquisitions();
    } else {
      dispatch_releases(std::move(draining_claims));
    }
    lock.lock();
  }
  is_dispatching_ = false;
  lock.unlock();
  on_progress_({});
}

void ListenerDispatcher::dispatch_releases(std::vector<DrainingClaim> draining_claims) {
  current_releases_ = std::move(draining_claims);
  std::ranges::sort(current_releases_, {}, &DrainingClaim::claim);
  std::vector<Range> released_ranges;
  released_ranges.reserve(current_releases_.size());
  for (const DrainingClaim& draining_claim : current_releases_) {
    released_ranges.push_back(draining_claim.claim.range);
  }
  for (ListenerState& state : listener_states_) {
    SplitClaims parts = split_claims(state.notified_claims, released_ranges);
    state.notified_claims = std::move(parts.outside);
    // If the lease expired after a release was queued, call `on_lost` instead of `on_released`.
    const Callback callback = has_lease_expired(parts.inside) ? &OwnershipListener::on_lost
                                                              : &OwnershipListener::on_released;
    notify_listener(*state.listener, callback, parts.inside);
  }
  on_progress_(std::exchange(current_releases_, {}));
}

void ListenerDispatcher::dispatch_acquisitions() {
  for (ListenerState& state : listener_states_) {
    const std::shared_ptr<const Snapshot> snapshot = holds_.get_snapshot_publisher().get_shared();
    if (snapshot->deadline.has_passed()) {
      return;
    }
    const std::vector<Claim> new_claims =
        split_claims(snapshot->ownership->get_claims(), get_covered_ranges(state.notified_claims))
            .outside;
    state.notified_claims.append_range(new_claims);
    std::ranges::sort(state.notified_claims);
    notify_listener(*state.listener, &OwnershipListener::on_acquired, new_claims);
  }
}

bool ListenerDispatcher::has_lease_expired(std::span<const Claim> claims) const {
  return holds_.get_snapshot_publisher().get_shared()->deadline.has_passed() ||
         std::ranges::any_of(claims, [&](const Claim& claim) {
           return find_draining_claim(current_releases_, claim.range.first)->expired_lease_count !=
                  holds_.get_expired_lease_count();
         });
}

void ListenerDispatcher::notify_listener(OwnershipListener& listener, Callback callback,
                                         std::span<const Claim> claims) const {
  if (!claims.empty()) {
    invoke_and_log_errors(log_, "a listener", [&] { std::invoke(callback, listener, claims); });
  }
}

}  // namespace hashring
