// The takeover scenario: how long keys have no owner after a node fails, with the default lease.

#include <fmt/format.h>
#include <hashring/ring_view.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "baselines/python_peer.h"
#include "harness/bench_store.h"
#include "harness/statistics.h"
#include "harness/throw_unless.h"
#include "harness/timing.h"
#include "scenarios/scenarios.h"
#include "test_support/fleet.h"
#include "test_support/poll.h"

namespace hashring::bench {
namespace {

using namespace std::chrono_literals;
using test::Fleet;
using test::NodeProcess;

constexpr std::size_t takeover_key_count = 100;

void wait_until_all_keys_owned(Fleet& fleet, Duration timeout = 30s) {
  throw_unless(test::poll_until([&] { return fleet.are_all_keys_owned(); }, timeout),
               "timed out after {} waiting for every key to have an owner", to_text(timeout));
}

/// Returns the time at which the last key of `killed_node` got a new owner. Only each key's first
/// acquisition after `kill_time` counts, because rebalancing may move the key again.
Duration find_takeover_end_time(Fleet& fleet, NodeProcess& killed_node, Duration kill_time) {
  std::map<std::string, Duration> acquisition_times;
  for (const NodeProcess::Ownership& ownership : killed_node.read_ownerships()) {
    if (ownership.end >= kill_time) {
      acquisition_times[ownership.key] = Duration::max();
    }
  }
  for (NodeProcess& node : fleet.get_nodes()) {
    for (const NodeProcess::Ownership& ownership : node.read_ownerships()) {
      if (ownership.start > kill_time && acquisition_times.contains(ownership.key)) {
        Duration& acquisition_time = acquisition_times[ownership.key];
        acquisition_time = std::min(acquisition_time, ownership.start);
      }
    }
  }
  return std::ranges::max(acquisition_times | std::views::values);
}

/// Returns the median time from the SIGKILL of one of three nodes on this machine until the others
/// have acquired all its keys.
double measure_crash_takeover_ms(const ScenarioRun& run, const std::string& store_option) {
  const BenchStore store(store_option);
  Fleet fleet(takeover_key_count, store.make_run_flags(run.get_options()));
  fleet.add_node();
  fleet.add_node();
  std::vector<double> samples(run.select_by_mode<std::size_t>(21, 1));
  for (double& sample : samples) {
    NodeProcess& node = fleet.add_node();
    wait_until_all_keys_owned(fleet);
    const Duration kill_time = test::get_wall_time();
    node.kill();
    wait_until_all_keys_owned(fleet);
    sample = to_milliseconds(find_takeover_end_time(fleet, node, kill_time) - kill_time);
  }
  const std::vector<std::string> violations = fleet.find_violations();
  throw_unless(violations.empty(), "ownership violations: {}", fmt::join(violations, "; "));
  return compute_median(samples);
}

/// Kills the only node of a ring and starts a replacement. Returns the median time from that start
/// until the replacement has acquired all keys.
double measure_replacement_ms(const ScenarioRun& run, const std::string& store_option) {
  const BenchStore store(store_option);
  Fleet fleet(takeover_key_count, store.make_run_flags(run.get_options()));
  NodeProcess* node = &fleet.add_node();
  wait_until_all_keys_owned(fleet);
  std::vector<double> samples(run.select_by_mode<std::size_t>(21, 1));
  for (double& sample : samples) {
    node->kill();
    const Duration start_time = test::get_wall_time();
    node = &fleet.add_node();
    wait_until_all_keys_owned(fleet);
    sample = to_milliseconds(fleet.get_last_acquisition_time() - start_time);
  }
  return compute_median(samples);
}

/// Returns the time from the expiry of a suspended node's lease until another node has acquired all
/// its keys.
double measure_expiry_takeover_ms(const ScenarioRun& run, const std::string& store_option,
                                  Duration lease) {
  const BenchStore store(store_option);
  Fleet fleet(takeover_key_count, store.make_run_flags(run.get_options()));
  NodeProcess& suspended_node = fleet.add_node({"--lease", to_text(lease)});
  fleet.add_node({"--lease", to_text(lease)});
  wait_until_all_keys_owned(fleet);
  suspended_node.suspend();
  // A heartbeat that was already sent must reach the store before the read below.
  std::this_thread::sleep_for(100ms);
  const RingState state =
      RingView({.store = store.get_url(), .ring = store.get_ring_name()}).read();
  const auto is_suspended_node = [&](const NodeReport& node) {
    return node.name.pid() == std::to_string(suspended_node.get_process().get_pid());
  };
  const Duration expiry_time = state.now.time_since_epoch() + lease -
                               std::ranges::find_if(state.nodes, is_suspended_node)->heartbeat_age;
  wait_until_all_keys_owned(fleet, 3 * lease + 30s);
  return to_milliseconds(fleet.get_last_acquisition_time() - expiry_time);
}

/// Measures only one crash, and none under --quick, because each takes about a minute.
std::optional<double> measure_python_takeover_ms(const ScenarioRun& run) {
  if (run.get_options().is_quick) {
    return std::nullopt;
  }
  run.log_progress(fmt::format("crash, {}", python_peer_name));
  const test::RedisServer server;
  const auto samples = run_python_peer(run, {"takeover", std::to_string(server.get_port())});
  return samples.empty() ? std::nullopt : std::optional(samples.front());
}

}  // namespace

void measure_takeover(ScenarioRun& run) {
  const std::optional<double> python_ms = measure_python_takeover_ms(run);
  for (const std::string& store_option : run.get_options().stores) {
    const std::string store_name = get_store_display_name(store_option);
    run.log_progress("crashes, " + store_name);
    run.add_row({.label = "SIGKILL until the keys have new owners, " + store_name,
                 .unit = "ms",
                 .value = measure_crash_takeover_ms(run, store_option),
                 .peer_value = python_ms,
                 .peer_name = python_ms ? python_peer_name : "",
                 .target = make_max_target(10)});
    run.add_row({.label = "replacing a killed single node, start until all keys are acquired, " +
                          store_name,
                 .unit = "ms",
                 .value = measure_replacement_ms(run, store_option),
                 .target = make_max_target(100)});

    run.log_progress("lease expiry, " + store_name);
    const auto lease = run.select_by_mode<Duration>(60s, 2s);
    run.add_row({.label = "an unresponsive node's lease expiry until takeover, " + store_name,
                 .unit = "ms",
                 .value = measure_expiry_takeover_ms(run, store_option, lease),
                 .target = make_max_target(to_milliseconds(lease / 12))});
  }
}

}  // namespace hashring::bench
