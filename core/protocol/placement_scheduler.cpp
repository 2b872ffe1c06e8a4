#include "protocol/placement_scheduler.h"

#include <algorithm>

namespace hashring {

using JobKind = PlacementJob::Kind;

void PlacementScheduler::set_workload(std::shared_ptr<const Workload> workload) {
  next_job_.workload = std::move(workload);
}

void PlacementScheduler::schedule_join(std::shared_ptr<const Layout> layout,
                                       Revision layout_revision, const Peer& self) {
  cancel();
  next_job_.kind = JobKind::join;
  next_job_.layout = std::move(layout);
  next_job_.layout_revision = layout_revision;
  next_job_.joining_peer = self;
  job_time_ = {};
}

void PlacementScheduler::schedule_evaluation(std::shared_ptr<const Layout> layout,
                                             Revision layout_revision, std::uint32_t self_index,
                                             LocalTime time) {
  job_time_ = next_job_.kind == JobKind::evaluate ? std::min(job_time_, time) : time;
  next_job_.kind = JobKind::evaluate;
  next_job_.layout = std::move(layout);
  next_job_.layout_revision = layout_revision;
  next_job_.self_index = self_index;
}

void PlacementScheduler::cancel() {
  job_time_ = LocalTime::max();
  next_job_.layout.reset();
  rebalance_request_time_.reset();
  proposal_.reset();
  if (running_job_) {
    running_job_->cancelled = true;
  }
}

std::optional<PlacementJob> PlacementScheduler::take_job(LocalTime now) {
  if (now < get_next_job_time()) {
    return std::nullopt;
  }
  job_time_ = LocalTime::max();
  running_job_ = {next_job_.kind, next_job_.layout_revision};
  next_job_.deferred_time = now - rebalance_request_time_.value_or(now);
  if (next_job_.kind == JobKind::rebalance) {
    rebalance_request_time_.reset();
  }
  return next_job_;
}

void PlacementScheduler::on_result(PlacementResult result, LocalTime now) {
  const RunningJob job = *std::exchange(running_job_, std::nullopt);
  if (job.cancelled) {
    return;
  }
  if (result.metadata && std::exchange(metadata_, *result.metadata) != metadata_) {
    metadata_change_time_ = now;
  }
  if (job.kind != JobKind::evaluate) {
    if (result.points || job.kind == JobKind::join) {
      proposal_ = {std::move(result.points).value_or(std::vector<Point>()), job.layout_revision};
    }
  } else if (!result.rebalance_delay) {
    rebalance_request_time_.reset();
  } else {
    rebalance_request_time_ = rebalance_request_time_.value_or(now);
    // If a job is already scheduled, the layout changed during this one and must be evaluated
    // again.
    if (job_time_ == LocalTime::max()) {
      next_job_.kind = JobKind::rebalance;
      job_time_ = now + std::min<Duration>(*result.rebalance_delay, std::chrono::hours(24));
    }
  }
}

bool PlacementScheduler::is_busy() const {
  return job_time_ != LocalTime::max() || (running_job_ && !running_job_->cancelled) || proposal_;
}

}  // namespace hashring
