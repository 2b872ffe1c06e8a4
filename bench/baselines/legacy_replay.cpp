#include "baselines/legacy_replay.h"

#include <thread>

#include "baselines/legacy_format.h"
#include "harness/throw_unless.h"
#include "harness/timing.h"

namespace hashring::bench {

LegacyReplay::LegacyReplay(std::size_t node_count) {
  while (members_by_node_.size() < node_count) {
    add_node();
  }
}

RedisUsage LegacyReplay::measure_idle_usage_per_second(Duration heartbeat_interval) {
  RedisUsageMeter meter(store_);
  LocalTime next_heartbeat_time = LocalClock::now();
  for (const auto& members : members_by_node_) {
    send_heartbeat(members);
    read_ring();
    next_heartbeat_time += heartbeat_interval / std::ssize(members_by_node_);
    std::this_thread::sleep_for(next_heartbeat_time - LocalClock::now());
  }
  const RedisUsage usage = meter.read_usage();
  const double seconds = to_seconds(heartbeat_interval);
  return {.network_bytes = usage.network_bytes / seconds, .cpu_ms = usage.cpu_ms / seconds};
}

RedisUsage LegacyReplay::measure_join_usage() {
  RedisUsageMeter meter(store_);
  add_node();
  command_connection_.execute_command({"PUBLISH", store_.get_ring_name(), "*"});
  for (RedisConnection& subscriber : subscribers_) {
    subscriber.receive_message();
    read_ring();
  }
  return meter.read_usage();
}

void LegacyReplay::add_node() {
  std::vector<std::string> members(legacy_replicas_per_node);
  for (std::string& member : members) {
    member = format_legacy_member(static_cast<Point>(random_()), members_by_node_.size());
  }
  subscribers_.emplace_back(store_).execute_command({"SUBSCRIBE", store_.get_ring_name()});
  send_heartbeat(members_by_node_.emplace_back(std::move(members)));
}

void LegacyReplay::send_heartbeat(const std::vector<std::string>& members) {
  // This sends one ZADD, whereas redis-hashring sends a transaction with one for each replica.
  redis::Command command{"ZADD", store_.get_ring_name()};
  const std::string score = format_legacy_score();
  for (const std::string& member : members) {
    command.insert(command.end(), {score, member});
  }
  command_connection_.execute_command(command);
}

void LegacyReplay::read_ring() {
  const std::string min_score = format_legacy_score(-std::chrono::hours(1));
  const redis::Value reply = command_connection_.execute_command(
      {"ZRANGEBYSCORE", store_.get_ring_name(), min_score, "INF"});
  const std::size_t expected_count = legacy_replicas_per_node * members_by_node_.size();
  throw_unless(reply.get_array().size() == expected_count,
               "ZRANGEBYSCORE returned {} members, expected {}", reply.get_array().size(),
               expected_count);
}

}  // namespace hashring::bench
