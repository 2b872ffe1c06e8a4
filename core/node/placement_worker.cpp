#include "node/placement_worker.h"

#include <algorithm>

#include "util/thread.h"

namespace hashring {

PlacementWorker::PlacementWorker(SharedProtocol& protocol, const WeightingPolicy& policy,
                                 Duration max_wait, Logger log)
    : protocol_(protocol), policy_(policy), max_wait_(max_wait), log_(std::move(log)) {}

void PlacementWorker::start_thread() {
  thread_ = hashring::start_thread("hashring-policy", [this] { run_jobs(); });
}

void PlacementWorker::join_thread() {
  if (thread_.joinable()) {
    thread_.join();
  }
}

void PlacementWorker::notify_if_job_due() {
  if (protocol_->get_next_placement_time() < wake_time_) {
    job_due_.notify_one();
  }
}

void PlacementWorker::run_jobs() {
  std::unique_lock lock = protocol_.lock();
  while (!protocol_.is_closed()) {
    const LocalTime now = LocalClock::now();
    if (const std::optional<PlacementJob> job = protocol_->take_placement_job(now)) {
      wake_time_ = {};
      lock.unlock();
      PlacementResult result = run_placement_job(policy_, *job, log_);
      protocol_.handle_event(
          [&](LocalTime end_time) { protocol_->on_placement(std::move(result), end_time); });
      lock.lock();
    } else {
      wake_time_ = std::min(protocol_->get_next_placement_time(), now + max_wait_);
      job_due_.wait_for(lock, wake_time_ - now);
    }
  }
}

}  // namespace hashring
