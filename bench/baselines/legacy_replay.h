#pragma once

#include <cstddef>
#include <deque>
#include <random>
#include <string>
#include <vector>

#include "harness/bench_store.h"
#include "harness/redis_connection.h"
#include "harness/redis_usage.h"

namespace hashring::bench {

/// Sends the commands of legacy (redis-hashring) nodes to a new Redis server. It omits their
/// cleanup of expired entries, so it underestimates their cost.
class LegacyReplay {
 public:
  explicit LegacyReplay(std::size_t node_count);

  /// Returns the usage of an idle ring, in which each node sends a heartbeat and reads the ring
  /// once per `heartbeat_interval`. The commands are spread over a whole interval, so that the
  /// result includes the server's background work, as the measurement of hashring does.
  RedisUsage measure_idle_usage_per_second(Duration heartbeat_interval);

  /// Returns the usage of one join, after which every node is notified and reads the ring.
  RedisUsage measure_join_usage();

 private:
  void add_node();
  void send_heartbeat(const std::vector<std::string>& members);
  void read_ring();

  BenchStore store_{"redis"};
  RedisConnection command_connection_{store_};
  /// One subscribed connection for each node.
  std::deque<RedisConnection> subscribers_;
  /// The sorted set members of each node.
  std::vector<std::vector<std::string>> members_by_node_;
  std::mt19937 random_{1};
};

}  // namespace hashring::bench
