#pragma once

#include <hashring/node.h>

#include <condition_variable>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "node/crash_detector.h"
#include "node/hold_registry.h"
#include "node/listener_dispatcher.h"
#include "node/neighbour_monitor.h"
#include "node/placement_worker.h"
#include "node/session_timer.h"
#include "node/shared_protocol.h"
#include "node/store_client.h"
#include "util/executor.h"

namespace hashring {

/// Runs the protocol from one start of a node until the node has left the ring.
///
/// `StoreClient`, `PlacementWorker` and `SessionTimer` pass events to the protocol from their own
/// threads. After each event, the session applies the protocol's output: it publishes a snapshot,
/// revokes holds, schedules listener callbacks, and wakes the threads that now have work.
///
/// The protocol's mutex is locked before those of `ListenerDispatcher`, `HoldRegistry` and
/// `SnapshotPublisher`.
class Session {
 public:
  struct Config {
    NodeProtocol::Config protocol;
    std::shared_ptr<MembershipStore> store;
    std::shared_ptr<const WeightingPolicy> policy;
    std::shared_ptr<HoldRegistry> holds;
    /// Null if no lock directory is usable.
    std::unique_ptr<CrashDetector> crash_detector;
    ListenerDispatcher::Listeners listeners;
    std::shared_ptr<const Workload> workload;
    std::function<void(const LeaseTerms&)> on_renewal;
    Duration release_timeout;
  };

  /// The state for which `start` waits.
  enum class StartGoal : std::uint8_t {
    joined,           ///< The node is a member.
    ranges_acquired,  ///< It also owns its ranges, and the listeners have been notified.
  };

  explicit Session(Config config);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Starts the threads, and waits for `goal`. If it throws, the caller must still call `stop`.
  void start(StartGoal goal, const std::stop_token& cancel);

  /// Releases all claims and leaves the ring. Returns false if a claim is still draining after
  /// `timeout`. Otherwise the threads have exited, and the session may be destroyed.
  bool stop(Duration timeout);

  /// Prevents further calls of `on_renewal`, for a session that outlives its node.
  void clear_renewal_callback();

  /// Returns whether `stop` has been called and no claim remains.
  bool is_drained() const;
  NodeStats get_stats() const;
  void set_workload(std::shared_ptr<const Workload> workload);
  ListenerDispatcher& get_listener_dispatcher() { return listener_dispatcher_; }

 private:
  void close();
  /// Runs on the thread that destroys the last `ReleaseGuard` of `range`.
  void on_drained(Range range);

  // These methods require the protocol's mutex.
  void wait_until_joined(std::unique_lock<std::mutex>& lock, const std::stop_token& cancel);
  void wait_until_ranges_acquired(std::unique_lock<std::mutex>& lock,
                                  const std::stop_token& cancel);
  void throw_if_start_failed(const std::stop_token& cancel) const;
  void advance_protocol(LocalTime now);
  void apply_output(const ProtocolOutput& output);
  std::vector<DrainingClaim> make_draining_claims(const ProtocolOutput& output);
  void invoke_renewal_callback(LocalTime deadline) const;
  void revoke_holds(std::span<const DrainingClaim> draining_claims);

  const std::shared_ptr<MembershipStore> store_;
  const std::shared_ptr<const WeightingPolicy> policy_;
  const std::shared_ptr<HoldRegistry> holds_;
  const std::unique_ptr<CrashDetector> crash_detector_;
  const Timing timing_;
  const Duration recovery_wait_;
  const Duration release_timeout_;
  const Logger log_;
  const bool has_listeners_;

  SharedProtocol protocol_;

  // Guarded by the protocol's mutex.
  std::function<void(const LeaseTerms&)> on_renewal_;
  Snapshot snapshot_;
  std::optional<LocalTime> published_deadline_;
  /// Whether a claim finished draining during the current event.
  bool drained_during_event_ = false;
  /// Notified after each event. `start` and `stop` wait on it.
  std::condition_variable state_changed_;

  StoreClient store_client_;
  PlacementWorker placement_worker_;
  NeighbourMonitor neighbour_monitor_;
  SessionTimer timer_;

  // These are destroyed first, because their tasks may still call `protocol_.handle_event`.
  /// Signals the stop tokens of holds, because their stop callbacks are user code.
  Executor stop_request_executor_{"hashring-stops"};
  ListenerDispatcher listener_dispatcher_;
};

}  // namespace hashring
