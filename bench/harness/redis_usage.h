#pragma once

#include "harness/bench_store.h"
#include "harness/redis_connection.h"

namespace hashring::bench {

/// The resources that a Redis server has used, according to its INFO command.
struct RedisUsage {
  /// The sum of the bytes received and sent.
  double network_bytes = 0;
  double cpu_ms = 0;
};

/// Measures the usage of a Redis server since the construction of this object.
class RedisUsageMeter {
 public:
  explicit RedisUsageMeter(BenchStore& store);

  double get_elapsed_seconds() const;
  RedisUsage read_usage();

 private:
  /// Returns the usage since the server started.
  RedisUsage read_total_usage();

  RedisConnection connection_;
  RedisUsage initial_usage_;
  LocalTime start_time_ = LocalClock::now();
};

}  // namespace hashring::bench
