#pragma once

#include <hashring/node.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "harness/bench_store.h"
#include "harness/reconnect_recorder.h"
#include "harness/redis_usage.h"
#include "harness/scenario_run.h"

namespace hashring::bench {

/// Real nodes that run in this process, and share a ring on a new Redis server.
class InProcessFleet {
 public:
  /// Starts `node_count` nodes, and waits until the ring has converged.
  InProcessFleet(const ScenarioRun& run, std::size_t node_count, Duration lease);
  ~InProcessFleet();
  InProcessFleet(const InProcessFleet&) = delete;
  InProcessFleet& operator=(const InProcessFleet&) = delete;

  RedisUsage measure_idle_usage_per_second();

  /// Adds several nodes, and returns the mean usage of a join. It subtracts
  /// `idle_usage_per_second`, because the heartbeats during that time are not caused by the joins.
  RedisUsage measure_join_usage(const RedisUsage& idle_usage_per_second);

  /// Alternately stops a random node and starts a new one for `duration`, at most once per second.
  /// Returns the number of starts and stops.
  std::size_t run_churn(Duration duration);

  /// Restarts Redis, and starts one more node. Returns the seconds from the last reconnection of a
  /// running node until the new node has its keys. If `restores_snapshot` is true, the server loads
  /// a copy of the ring, which to the nodes is equivalent to a failover.
  double measure_recovery_seconds(bool restores_snapshot);

  /// The count includes the nodes that have been stopped.
  std::uint64_t count_lost_leases() const;

 private:
  void start_node();
  /// Returns false if the start fails with `StoreError`.
  bool try_start_node();
  void stop_random_node();
  /// Returns whether every node is settled and counts all nodes, and their ranges cover the ring.
  bool has_converged() const;
  void wait_for_convergence() const;

  const ScenarioRun& run_;
  BenchStore store_{"redis"};
  NodeOptions node_options_;
  ReconnectRecorder reconnect_recorder_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::uint64_t leases_lost_by_stopped_nodes_ = 0;
  std::mt19937 random_{1};
};

}  // namespace hashring::bench
