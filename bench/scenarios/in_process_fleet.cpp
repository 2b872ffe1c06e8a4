#include "scenarios/in_process_fleet.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "baselines/legacy_format.h"
#include "harness/throw_unless.h"
#include "harness/timing.h"
#include "test_support/poll.h"

namespace hashring::bench {

InProcessFleet::InProcessFleet(const ScenarioRun& run, std::size_t node_count, Duration lease)
    : run_(run), node_options_(store_.make_node_options(run.get_options())) {
  node_options_.lease = lease;
  node_options_.log = stderr_log(LogLevel::error);
  node_options_.host_name = node_host_name;
  while (nodes_.size() < node_count) {
    start_node();
    if (nodes_.size() % 50 == 0) {
      run.log_progress(fmt::format("started {} of {} nodes", nodes_.size(), node_count));
    }
  }
  wait_for_convergence();
}

InProcessFleet::~InProcessFleet() {
  // Stop the nodes concurrently. Otherwise each would hand its ranges over to the remaining ones.
  std::vector<std::jthread> threads;
  threads.reserve(nodes_.size());
  for (std::unique_ptr<Node>& node : nodes_) {
    threads.emplace_back([&node] { node.reset(); });
  }
}

RedisUsage InProcessFleet::measure_idle_usage_per_second() {
  run_.log_progress("measuring the idle ring");
  RedisUsageMeter meter(store_);
  const int heartbeat_count = run_.select_by_mode(3, 1);
  std::this_thread::sleep_for(heartbeat_count * node_options_.lease / 6);
  const RedisUsage usage = meter.read_usage();
  return {.network_bytes = usage.network_bytes / meter.get_elapsed_seconds(),
          .cpu_ms = usage.cpu_ms / meter.get_elapsed_seconds()};
}

RedisUsage InProcessFleet::measure_join_usage(const RedisUsage& idle_usage_per_second) {
  run_.log_progress("measuring joins");
  const int join_count = run_.select_by_mode(5, 1);
  RedisUsageMeter meter(store_);
  for (int i = 0; i < join_count; ++i) {
    start_node();
    wait_for_convergence();
  }
  const RedisUsage total_usage = meter.read_usage();
  const auto compute_usage_per_join = [&](double RedisUsage::* metric) {
    const double idle_usage = idle_usage_per_second.*metric * meter.get_elapsed_seconds();
    return std::max(0.0, total_usage.*metric - idle_usage) / join_count;
  };
  return {.network_bytes = compute_usage_per_join(&RedisUsage::network_bytes),
          .cpu_ms = compute_usage_per_join(&RedisUsage::cpu_ms)};
}

std::size_t InProcessFleet::run_churn(Duration duration) {
  const auto interval = run_.select_by_mode<Duration>(std::chrono::seconds(1), duration / 4);
  const LocalTime start_time = LocalClock::now();
  std::size_t change_count = 0;
  for (; LocalClock::now() < start_time + duration; ++change_count) {
    const LocalTime next_change_time = LocalClock::now() + interval;
    if (change_count % 2 == 0) {
      stop_random_node();
    } else {
      start_node();
    }
    if (change_count % 30 == 0) {
      run_.log_progress(fmt::format("churn: {:.0f} s of {}, {} leases lost",
                                    to_seconds(LocalClock::now() - start_time), to_text(duration),
                                    count_lost_leases()));
    }
    std::this_thread::sleep_for(next_change_time - LocalClock::now());
  }
  wait_for_convergence();
  return change_count;
}

double InProcessFleet::measure_recovery_seconds(bool restores_snapshot) {
  test::RedisServer& server = store_.get_redis_server();
  if (restores_snapshot) {
    server.run_cli({"SAVE"});
  }
  server.kill();
  server.start();
  const LocalTime restart_time = LocalClock::now();
  throw_unless(test::poll_until([&] { return server.run_cli({"PING"}) == "PONG"; }),
               "timed out waiting for Redis to reply to PING after its restart");
  // `Node::start` fails if its first request times out, so retry as a process supervisor would.
  throw_unless(test::poll_until([&] { return try_start_node(); }, std::chrono::minutes(2)),
               "timed out starting a new node after the restart of Redis");
  run_.log_progress(fmt::format("the new node acquired its keys {:.2f} s after the restart",
                                to_seconds(LocalClock::now() - restart_time)));
  const double seconds =
      to_seconds(LocalClock::now() - reconnect_recorder_.get_last_reconnect_time());
  wait_for_convergence();
  const std::uint64_t lost_lease_count = count_lost_leases();
  throw_unless(lost_lease_count == 0, "{} leases are lost after the restart of Redis, expected 0",
               lost_lease_count);
  return seconds;
}

std::uint64_t InProcessFleet::count_lost_leases() const {
  std::uint64_t lost_lease_count = leases_lost_by_stopped_nodes_;
  for (const auto& node : nodes_) {
    lost_lease_count += node->stats().leases_lost;
  }
  return lost_lease_count;
}

void InProcessFleet::start_node() {
  NodeOptions options = node_options_;
  options.store = reconnect_recorder_.open_store(store_, node_options_.lease);
  nodes_.emplace_back(std::make_unique<Node>(options))->start();
}

bool InProcessFleet::try_start_node() {
  try {
    start_node();
    return true;
  } catch (const StoreError& error) {
    run_.log_progress(error.what());
    nodes_.pop_back();
    return false;
  }
}

void InProcessFleet::stop_random_node() {
  std::swap(nodes_[random_() % nodes_.size()], nodes_.back());
  leases_lost_by_stopped_nodes_ += nodes_.back()->stats().leases_lost;
  nodes_.pop_back();
}

bool InProcessFleet::has_converged() const {
  std::uint64_t owned_point_count = 0;
  for (const auto& node : nodes_) {
    if (node->node_count() != nodes_.size() || !node->stats().settled) {
      return false;
    }
    for (const Range range : node->ranges()) {
      owned_point_count += range.size();
    }
  }
  return owned_point_count == ring_size;
}

void InProcessFleet::wait_for_convergence() const {
  throw_unless(test::poll_until([&] { return has_converged(); }, std::chrono::minutes(2)),
               "timed out waiting for the ring of {} nodes to converge", nodes_.size());
}

}  // namespace hashring::bench
