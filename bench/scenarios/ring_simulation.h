#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "test_support/policy_ring.h"

namespace hashring::bench {

/// The results of one phase of a simulation. Each maximum is over all nodes and all samples, and a
/// sample is taken after each rebalancing. A node's load is its share divided by its fair share.
struct PhaseMetrics {
  double max_load = 0;
  /// The maximum difference between a load and 1, in percent.
  double max_deviation = 0;
  /// Like `max_deviation`, but ignores the nodes that are within one key of their fair share.
  double max_deviation_beyond_one_key = 0;
  /// The maximum of a node's cost divided by the lower bound of the peak cost, which is the larger
  /// of the node's fair cost and the highest cost of a key.
  double max_cost_ratio = 0;
  double max_point_count = 0;
  Duration max_rebalance_time{};
  /// The work that changed owner, divided by the minimum that the membership changes required.
  double movement_ratio = 0;
};

/// Disabling saves time with a policy that never moves its points.
enum class Rebalancing : std::uint8_t { disabled, enabled };

/// Applies membership changes to a simulated ring. Each function that returns `PhaseMetrics` runs
/// one phase, and its result covers only that phase.
class RingSimulation {
 public:
  /// `node_count` is the size of the ring after `grow_ring`. Each node is a copy of `node_spec`,
  /// with the next of `weights` in round-robin order.
  RingSimulation(test::NodeSpec node_spec, std::size_t node_count, Rebalancing rebalancing,
                 std::vector<double> weights = {1});

  const test::PolicyRing& get_ring() const { return ring_; }

  /// Adds `node_count` nodes, and then rebalances once.
  PhaseMetrics grow_ring();
  /// Replaces every node, from the oldest to the newest.
  PhaseMetrics run_rolling_restart();
  /// Removes `removal_count` random nodes, and then rebalances once.
  PhaseMetrics remove_nodes_simultaneously(std::size_t removal_count);
  /// Removes `removal_count` random nodes, and rebalances after each.
  PhaseMetrics remove_nodes_sequentially(std::size_t removal_count);
  /// Adds and removes nodes at random, keeping the size within a tenth of `node_count`.
  PhaseMetrics apply_random_changes(std::size_t change_count);

 private:
  /// Returns the number of changes between two rebalancings. In a large ring, several changes occur
  /// within the policy's debounce interval.
  std::size_t get_burst_size() const { return (node_count_ + 99) / 100; }

  /// Calls `apply_change` `change_count` times. Rebalances after every `burst_size` changes, and
  /// after the last.
  PhaseMetrics run_phase(std::size_t change_count, std::size_t burst_size,
                         const std::function<void()>& apply_change);
  void add_node();
  void remove_node(std::size_t node_index);
  void remove_random_node() { remove_node(ring_.draw_random_index(ring_.get_node_count())); }
  void rebalance_and_sample(PhaseMetrics& metrics);

  test::NodeSpec node_spec_;
  std::size_t node_count_;
  Rebalancing rebalancing_;
  std::vector<double> weights_;
  test::PolicyRing ring_;
  std::size_t join_count_ = 0;
  /// The minimum movement that the current phase's changes require, where the total work is 1.
  double min_movement_ = 0;
  /// The highest cost of a key, where the total cost is 1.
  double max_key_cost_ = 0;
};

}  // namespace hashring::bench
