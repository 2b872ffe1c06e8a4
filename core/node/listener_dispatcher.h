#pragma once

#include <hashring/listener.h>
#include <hashring/log.h>

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "node/hold_registry.h"
#include "util/executor.h"

namespace hashring {

/// Calls listeners on a dedicated thread, with the difference between the latest snapshot and the
/// claims that each was last notified of. It does not queue acquisitions: behind a slow callback
/// they would become stale, and start work on ranges that another node owns by then.
class ListenerDispatcher {
 public:
  using Listeners = std::vector<std::shared_ptr<OwnershipListener>>;

  /// `on_progress` runs on the dispatcher's thread. It receives each batch of draining claims after
  /// all listeners have been notified of it, and an empty batch when the dispatcher becomes idle.
  ListenerDispatcher(const Listeners& listeners, const HoldRegistry& holds, Logger log,
                     std::function<void(std::vector<DrainingClaim>)> on_progress);

  /// Call this after publishing a snapshot. `draining_claims` are those that the snapshot removed.
  void schedule_dispatch(std::span<const DrainingClaim> draining_claims);

  /// Returns whether no callback is running or scheduled.
  bool is_idle() const;
  /// Blocks until no callback is running or scheduled.
  void flush() { executor_.flush(); }
  bool is_dispatcher_thread() const { return executor_.is_executor_thread(); }

  /// Inside `on_released` or `on_lost`, returns a hold on the draining claim that contains `point`.
  /// Returns an empty hold if there is no such claim, or outside those callbacks.
  Hold acquire_draining_hold(Point point) const;

 private:
  using Callback = void (OwnershipListener::*)(std::span<const Claim>);

  /// Each listener has its own state, because the snapshot may change during the callback of an
  /// earlier listener.
  struct ListenerState {
    std::shared_ptr<OwnershipListener> listener;
    /// The claims that the listener has acquired and not yet released or lost.
    std::vector<Claim> notified_claims;
  };

  void dispatch_until_idle();
  void dispatch_releases(std::vector<DrainingClaim> draining_claims);
  void dispatch_acquisitions();
  /// Returns whether the lease of any of `claims`, which lie in `current_releases_`, has expired.
  bool has_lease_expired(std::span<const Claim> claims) const;
  void notify_listener(OwnershipListener& listener, Callback callback,
                       std::span<const Claim> claims) const;

  const HoldRegistry& holds_;
  const Logger log_;
  const std::function<void(std::vector<DrainingClaim>)> on_progress_;

  mutable std::mutex mutex_;
  std::vector<DrainingClaim> pending_releases_;
  bool has_pending_changes_ = false;
  /// Whether `dispatch_until_idle` is queued or running.
  bool is_dispatching_ = false;

  // Only the dispatcher's thread uses these.
  std::vector<ListenerState> listener_states_;
  std::vector<DrainingClaim> current_releases_;

  Executor executor_{"hashring-events"};
};

}  // namespace hashring
