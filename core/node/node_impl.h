#pragma once

#include <hashring/node.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "node/session.h"

namespace hashring {

/// The state of a node that persists across restarts. Each start creates a new `Session`.
class Node::Impl {
 public:
  explicit Impl(NodeOptions options);

  void start(Session::StartGoal goal, const std::stop_token& cancel);
  void stop();
  /// Stops the node for its destructor. If holds remain after the release timeout, a detached
  /// thread keeps the session running until they are destroyed.
  void stop_or_detach() noexcept;

  void add_listener(std::shared_ptr<OwnershipListener> listener);
  void set_workload(std::shared_ptr<const Workload> workload);
  /// Returns null if the node is not running.
  std::shared_ptr<Session> get_session() const;

  const Hasher& get_hasher() const { return *hasher_; }
  const HoldRegistry& get_holds() const { return *holds_; }
  const Snapshot& get_snapshot() const noexcept { return publisher_.get_cached(); }

 private:
  std::shared_ptr<Session> create_session();
  /// Stops and discards the session, if any. Returns false if it has not drained after `timeout`.
  bool stop_session(Duration timeout);

  const NodeOptions options_;
  const std::shared_ptr<Executor> log_executor_ = std::make_shared<Executor>("hashring-log");
  const Logger log_;
  const std::shared_ptr<HoldRegistry> holds_ = std::make_shared<HoldRegistry>();
  const SnapshotPublisher& publisher_ = holds_->get_snapshot_publisher();
  std::shared_ptr<const Hasher> hasher_;
  std::shared_ptr<const WeightingPolicy> policy_;
  std::shared_ptr<MembershipStore> store_;

  /// Set while `start` or `stop` runs.
  std::atomic_flag lifecycle_call_active_;
  /// The weight for the next session. It preserves a weight that an operator has requested.
  double weight_;

  mutable std::mutex mutex_;
  std::shared_ptr<Session> session_;
  ListenerDispatcher::Listeners listeners_;
  std::shared_ptr<const Workload> workload_;
};

}  // namespace hashring
