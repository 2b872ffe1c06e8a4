#include "scenarios/ring_simulation.h"

#include <algorithm>
#include <cmath>

namespace hashring::bench {
namespace {

/// Rounds `value` to four decimals, so that a floating-point error cannot make it miss a target.
void update_maximum(double& maximum, double value) {
  maximum = std::max(maximum, std::round(value * 1e4) / 1e4);
}

}  // namespace

RingSimulation::RingSimulation(test::NodeSpec node_spec, std::size_t node_count,
                               Rebalancing rebalancing, std::vector<double> weights)
    : node_spec_(std::move(node_spec)),
      node_count_(node_count),
      rebalancing_(rebalancing),
      weights_(std::move(weights)),
      ring_(/*seed=*/node_count, node_spec_.workload) {
  const Workload* workload = node_spec_.workload.get();
  for (std::size_t i = 0; workload != nullptr && i < workload->size(); ++i) {
    const double key_cost = workload->cost_of_first(i + 1) - workload->cost_of_first(i);
    max_key_cost_ = std::max(max_key_cost_, key_cost / workload->cost_of_first(workload->size()));
  }
}

PhaseMetrics RingSimulation::grow_ring() {
  return run_phase(node_count_, node_count_, [&] { add_node(); });
}

PhaseMetrics RingSimulation::run_rolling_restart() {
  return run_phase(node_count_, get_burst_size(), [&] {
    remove_node(0);
    add_node();
  });
}

PhaseMetrics RingSimulation::remove_nodes_simultaneously(std::size_t removal_count) {
  return run_phase(removal_count, removal_count, [&] { remove_random_node(); });
}

PhaseMetrics RingSimulation::remove_nodes_sequentially(std::size_t removal_count) {
  return run_phase(removal_count, 1, [&] { remove_random_node(); });
}

PhaseMetrics RingSimulation::apply_random_changes(std::size_t change_count) {
  const std::size_t max_size_difference = std::max<std::size_t>(1, node_count_ / 10);
  const std::size_t min_size = node_count_ - max_size_difference;
  const std::size_t max_size = node_count_ + max_size_difference;
  return run_phase(change_count, get_burst_size(), [&] {
    if (ring_.get_node_count() <= min_size ||
        (ring_.get_node_count() < max_size && ring_.draw_random_index(2) == 0)) {
      add_node();
    } else {
      remove_random_node();
    }
  });
}

PhaseMetrics RingSimulation::run_phase(std::size_t change_count, std::size_t burst_size,
                                       const std::function<void()>& apply_change) {
  PhaseMetrics metrics;
  min_movement_ = 0;
  for (std::size_t applied_count = 1; applied_count <= change_count; ++applied_count) {
    apply_change();
    if (applied_count % burst_size == 0 || applied_count == change_count) {
      rebalance_and_sample(metrics);
    }
  }
  metrics.movement_ratio = ring_.collect_stats().moved_share / min_movement_;
  return metrics;
}

void RingSimulation::add_node() {
  node_spec_.weight = weights_[join_count_++ % weights_.size()];
  ring_.add_nodes(node_spec_);
  min_movement_ +=
      ring_.get_node_count() > 1 ? ring_.get_fair_share(ring_.get_node_count() - 1) : 0;
}

void RingSimulation::remove_node(std::size_t node_index) {
  min_movement_ += ring_.get_fair_share(node_index);
  ring_.remove_node(node_index);
}

void RingSimulation::rebalance_and_sample(PhaseMetrics& metrics) {
  if (rebalancing_ == Rebalancing::enabled) {
    metrics.max_rebalance_time = std::max(metrics.max_rebalance_time, ring_.run_until_stable());
  }
  const std::vector<double> loads = ring_.compute_loads();
  for (std::size_t node_index = 0; node_index < loads.size(); ++node_index) {
    const double load = loads[node_index];
    const double deviation = std::abs(load - 1);
    update_maximum(metrics.max_load, load);
    update_maximum(metrics.max_deviation, 100 * deviation);
    update_maximum(metrics.max_point_count, static_cast<double>(ring_.count_replicas(node_index)));
    if (node_spec_.workload) {
      const double max_key_load = max_key_cost_ / ring_.get_fair_share(node_index);
      update_maximum(metrics.max_deviation_beyond_one_key,
                     deviation > max_key_load * (1 + 1e-6) ? 100 * deviation : 0);
      update_maximum(metrics.max_cost_ratio, load / std::max(1.0, max_key_load));
    }
  }
}

}  // namespace hashring::bench
