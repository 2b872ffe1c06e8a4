#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "protocol/placement_job.h"

namespace hashring {

/// Decides when to run the weighting policy, and stores its results. One job runs at a time.
class PlacementScheduler {
 public:
  /// Points that the policy chose for the layout at `layout_revision`.
  struct Proposal {
    std::vector<Point> points;
    Revision layout_revision = 0;
  };

  explicit PlacementScheduler(std::uint64_t seed) { next_job_.seed = seed; }

  void set_workload(std::shared_ptr<const Workload> workload);
  bool has_workload() const { return next_job_.workload != nullptr; }

  /// Schedules a job that computes the points of `self`, which is not in `layout`. The job always
  /// produces a proposal, which is empty if the policy throws.
  void schedule_join(std::shared_ptr<const Layout> layout, Revision layout_revision,
                     const Peer& self);
  /// Schedules a job at `time` that decides whether the node should rebalance in `layout`. This
  /// restarts the rebalance delay.
  void schedule_evaluation(std::shared_ptr<const Layout> layout, Revision layout_revision,
                           std::uint32_t self_index, LocalTime time);
  /// Drops the scheduled job, the proposal, and the result of a running job.
  void cancel();

  /// Returns the earliest time at which `take_job` returns a job.
  LocalTime get_next_job_time() const { return running_job_ ? LocalTime::max() : job_time_; }
  /// Returns the job that is due at `now`, if any. Exactly one call of `on_result` must follow each
  /// job.
  std::optional<PlacementJob> take_job(LocalTime now);
  void on_result(PlacementResult result, LocalTime now);

  /// Returns whether a job is scheduled or running, or a proposal is pending.
  bool is_busy() const;
  const std::optional<Proposal>& get_proposal() const { return proposal_; }
  std::optional<Proposal> take_proposal() { return std::exchange(proposal_, std::nullopt); }

  std::uint64_t get_metadata() const { return metadata_; }
  LocalTime get_metadata_change_time() const { return metadata_change_time_; }

 private:
  struct RunningJob {
    PlacementJob::Kind kind;
    Revision layout_revision;
    bool cancelled = false;
  };

  PlacementJob next_job_;
  LocalTime job_time_ = LocalTime::max();
  std::optional<RunningJob> running_job_;
  /// The time at which the policy first requested the pending rebalance.
  std::optional<LocalTime> rebalance_request_time_;
  std::optional<Proposal> proposal_;
  std::uint64_t metadata_ = 0;
  LocalTime metadata_change_time_{};
};

}  // namespace hashring
