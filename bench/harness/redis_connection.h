#pragma once

#include "client/connection.h"
#include "harness/bench_store.h"

namespace hashring::bench {

/// A direct connection to the Redis server of a `BenchStore`. Each call times out after a minute.
class RedisConnection {
 public:
  explicit RedisConnection(BenchStore& store)
      : connection_({"127.0.0.1", store.get_redis_server().get_port()}, {}, make_deadline()) {}

  /// Sends `command` and returns its reply.
  redis::Value execute_command(const redis::Command& command) {
    return connection_.execute_command(command, make_deadline());
  }
  /// Waits for the next message on a subscribed channel.
  redis::Value receive_message() { return connection_.receive_reply(make_deadline()); }

 private:
  static redis::Deadline make_deadline() {
    return redis::Deadline::from_timeout(std::chrono::minutes(1));
  }

  redis::Connection connection_;
};

}  // namespace hashring::bench
