// The fleet and recovery scenarios: many nodes in this process, on one Redis server.

#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "baselines/legacy_replay.h"
#include "scenarios/in_process_fleet.h"
#include "scenarios/scenarios.h"

namespace hashring::bench {
namespace {

using namespace std::chrono_literals;

struct FleetUsage {
  RedisUsage idle_per_second;
  RedisUsage per_join;
};

std::string make_fleet_label(std::size_t node_count, std::string_view description) {
  return fmt::format("{} nodes: {}", node_count, description);
}

/// Returns the resident memory of this process.
double read_resident_memory_mb() {
  double total_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<double>(::sysconf(_SC_PAGESIZE)) / 1e6;
}

void raise_open_file_limit() {
  rlimit open_file_limit{};
  ::getrlimit(RLIMIT_NOFILE, &open_file_limit);
  open_file_limit.rlim_cur = open_file_limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &open_file_limit);
}

FleetUsage measure_legacy_usage(std::size_t node_count, Duration heartbeat_interval) {
  LegacyReplay replay(node_count);
  return {replay.measure_idle_usage_per_second(heartbeat_interval), replay.measure_join_usage()};
}

FleetUsage measure_hashring_usage(InProcessFleet& fleet) {
  const RedisUsage idle_usage = fleet.measure_idle_usage_per_second();
  return {idle_usage, fleet.measure_join_usage(idle_usage)};
}

void add_usage_rows(ScenarioRun& run, std::size_t node_count, const FleetUsage& usage,
                    const FleetUsage& legacy_usage) {
  const auto add_row = [&](const char* description, const char* unit, double value,
                           double legacy_value, double min_speedup) {
    run.add_row({.label = make_fleet_label(node_count, description),
                 .unit = unit,
                 .value = value,
                 .peer_value = legacy_value,
                 .peer_name = "legacy commands, replayed",
                 .target = make_speedup_target(min_speedup)});
  };
  add_row("idle, Redis traffic", "kB/s", usage.idle_per_second.network_bytes / 1e3,
          legacy_usage.idle_per_second.network_bytes / 1e3, 500);
  add_row("idle, Redis CPU", "ms/s", usage.idle_per_second.cpu_ms,
          legacy_usage.idle_per_second.cpu_ms, 10);
  add_row("one join, Redis traffic", "kB", usage.per_join.network_bytes / 1e3,
          legacy_usage.per_join.network_bytes / 1e3, 50);
  add_row("one join, Redis CPU", "ms", usage.per_join.cpu_ms, legacy_usage.per_join.cpu_ms, 5);
}

void measure_churn(ScenarioRun& run, InProcessFleet& fleet, std::size_t node_count) {
  const auto duration = run.select_by_mode<Duration>(run.get_options().churn_duration, 200ms);
  const std::size_t change_count = fleet.run_churn(duration);
  const std::string description =
      fmt::format("leases lost in {} with {} starts and stops", to_text(duration), change_count);
  run.add_row({.label = make_fleet_label(node_count, description),
               .value = static_cast<double>(fleet.count_lost_leases()),
               .target = make_max_target(0)});
}

/// `initial_memory_mb` is the resident memory before the nodes were started.
void measure_node_memory(ScenarioRun& run, std::size_t node_count, double initial_memory_mb) {
  const auto read_memory_per_node = [&] {
    return (read_resident_memory_mb() - initial_memory_mb) / static_cast<double>(node_count);
  };
  run.add_row({.label = make_fleet_label(node_count, "resident memory per node, after the churn"),
               .unit = "MB",
               .value = read_memory_per_node(),
               .target = make_max_target(2)});
  ::malloc_trim(0);
  run.add_row({.label = make_fleet_label(node_count, "resident memory per node, after malloc_trim"),
               .unit = "MB",
               .value = read_memory_per_node()});
}

void measure_redis_restarts(ScenarioRun& run, InProcessFleet& fleet, std::size_t node_count,
                            double target_seconds) {
  // The empty restart comes first, because Redis loads a saved snapshot at every later restart.
  for (const bool restores_snapshot : {false, true}) {
    run.log_progress("restarting Redis");
    const std::string description =
        fmt::format("last reconnection until a new node has keys, Redis restarted {}",
                    restores_snapshot ? "from a copy" : "empty");
    run.add_row({.label = make_fleet_label(node_count, description),
                 .unit = "s",
                 .value = fleet.measure_recovery_seconds(restores_snapshot),
                 .target = make_max_target(target_seconds)});
  }
}

}  // namespace

void measure_recovery(ScenarioRun& run) {
  const auto node_count = run.select_by_mode<std::size_t>(20, 3);
  InProcessFleet fleet(run, node_count, /*lease=*/run.select_by_mode<Duration>(60s, 12s));
  measure_redis_restarts(run, fleet, node_count, /*target_seconds=*/0.5);
}

void measure_fleet(ScenarioRun& run) {
  const auto node_count = run.select_by_mode<std::size_t>(run.get_options().max_node_count, 6);
  const auto lease = run.select_by_mode<Duration>(60s, 3s);
  raise_open_file_limit();

  run.log_progress("replaying the legacy commands");
  const FleetUsage legacy_usage = measure_legacy_usage(node_count, lease / 6);

  // Release freed memory first. If the nodes reused it, their memory would be underestimated.
  ::malloc_trim(0);
  const double initial_memory_mb = read_resident_memory_mb();
  InProcessFleet fleet(run, node_count, lease);
  add_usage_rows(run, node_count, measure_hashring_usage(fleet), legacy_usage);
  measure_churn(run, fleet, node_count);
  measure_node_memory(run, node_count, initial_memory_mb);
  if (!run.get_options().is_quick) {
    measure_redis_restarts(run, fleet, node_count, /*target_seconds=*/5);
  }
}

}  // namespace hashring::bench
