#pragma once

#include <hashring/log.h>
#include <hashring/weighting.h>

#include <condition_variable>
#include <thread>

#include "node/shared_protocol.h"

namespace hashring {

/// Runs the protocol's placement jobs on a dedicated thread. It calls the weighting policy without
/// the protocol's mutex, so a slow policy delays neither heartbeats nor the ownership deadline.
class PlacementWorker {
 public:
  /// The idle thread checks for a job at least once per `max_wait`.
  PlacementWorker(SharedProtocol& protocol, const WeightingPolicy& policy, Duration max_wait,
                  Logger log);

  void start_thread();
  /// Call `notify_closed` first.
  void join_thread();

  // These methods require the protocol's mutex.

  /// Wakes the thread if a job is due before the thread's timeout.
  void notify_if_job_due();
  /// Wakes the thread, so that it sees that the protocol is closed.
  void notify_closed() { job_due_.notify_one(); }

 private:
  void run_jobs();

  SharedProtocol& protocol_;
  const WeightingPolicy& policy_;
  const Duration max_wait_;
  const Logger log_;

  // Guarded by the protocol's mutex.
  std::condition_variable job_due_;
  /// When the thread's wait times out, or zero while the thread runs a job.
  LocalTime wake_time_{};

  std::jthread thread_;
};

}  // namespace hashring
