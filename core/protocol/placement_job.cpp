#include "protocol/placement_job.h"

#include <fmt/format.h>
#include <hashring/errors.h>

#include <algorithm>

#include "util/exceptions.h"

namespace hashring {
namespace {

/// Returns the points that `policy` computes, sorted and without duplicates or other nodes' points.
/// Throws `Error` if there are too many.
std::vector<Point> compute_valid_points(const WeightingPolicy& policy,
                                        const PlacementContext& context) {
  std::vector<Point> points = policy.compute_points(context);
  if (points.size() > WeightingPolicy::max_points) {
    throw Error(fmt::format("compute_points returned {} points; the maximum is {}", points.size(),
                            WeightingPolicy::max_points));
  }
  std::ranges::sort(points);
  points.erase(std::unique(points.begin(), points.end()), points.end());
  // Drop other nodes' points: with two replicas on one point, a legacy node claims the whole ring.
  std::erase_if(points, [&](Point point) {
    return std::ranges::any_of(
        std::ranges::equal_range(context.layout.ring.replicas(), point, {}, &Replica::point),
        [&](const Replica& replica) { return replica.node != context.self_index; });
  });
  return points;
}

}  // namespace

PlacementResult run_placement_job(const WeightingPolicy& policy, const PlacementJob& job,
                                  const Logger& log) {
  PlacementResult result;
  invoke_and_log_errors(log, "the weighting policy", [&] {
    if (job.kind == PlacementJob::Kind::join) {
      Layout layout = *job.layout;
      layout.peers.push_back(job.joining_peer);
      const PlacementContext context{layout, static_cast<std::uint32_t>(job.layout->peers.size()),
                                     job.workload.get(), job.seed};
      result.metadata = layout.peers.back().metadata = policy.get_metadata(context);
      result.points = compute_valid_points(policy, context);
      return;
    }
    const PlacementContext context{*job.layout, job.self_index, job.workload.get(), job.seed,
                                   job.deferred_time};
    if (job.kind == PlacementJob::Kind::evaluate) {
      result.metadata = policy.get_metadata(context);
      result.rebalance_delay = policy.get_rebalance_delay(context);
    } else {
      result.points = compute_valid_points(policy, context);
    }
  });
  return result;
}

}  // namespace hashring
