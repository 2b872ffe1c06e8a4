// The handover scenario: the latency of joins and clean stops.
//
// For both hashring and the Python peer, a join is timed from the call of `start` on a node that
// has not connected yet, and a stop from the call of `stop`. The Python node's wait for its own
// thread is excluded. The hashring nodes share a process but no state; each Python node needs a
// process.

#include <fmt/format.h>

#include <deque>
#include <mutex>

#include "baselines/python_peer.h"
#include "harness/bench_store.h"
#include "harness/statistics.h"
#include "harness/throw_unless.h"
#include "harness/timing.h"
#include "scenarios/scenarios.h"
#include "test_support/poll.h"

namespace hashring::bench {
namespace {

/// A listener for all nodes, which counts the points that have an owner.
class CoverageListener final : public OwnershipListener {
 public:
  void on_acquired(std::span<const Claim> claims) override { update_point_count(claims, 1); }
  void on_released(std::span<const Claim> claims) override { update_point_count(claims, -1); }
  void on_lost(std::span<const Claim> claims) override { update_point_count(claims, -1); }

  /// Waits until every point has an owner, and returns the time of the last ownership change.
  LocalTime wait_for_full_coverage() const {
    LocalTime change_time;
    const auto is_ring_covered = [&] {
      const std::scoped_lock lock(mutex_);
      change_time = last_change_time_;
      return owned_point_count_ == ring_size;
    };
    throw_unless(test::poll_until(is_ring_covered),
                 "timed out waiting for every point to have one owner");
    return change_time;
  }

 private:
  void update_point_count(std::span<const Claim> claims, std::int64_t sign) {
    const std::scoped_lock lock(mutex_);
    for (const Claim& claim : claims) {
      owned_point_count_ += sign * static_cast<std::int64_t>(claim.range.size());
    }
    last_change_time_ = LocalClock::now();
  }

  mutable std::mutex mutex_;
  std::int64_t owned_point_count_ = 0;
  LocalTime last_change_time_;
};

/// In each round, one node joins `node_count - 1` others and then stops. Returns two samples for
/// each round, as python_peer.py does: the milliseconds for the join, and those for the stop.
std::vector<double> measure_handover_ms(const NodeOptions& options, std::size_t node_count,
                                        std::size_t round_count) {
  const auto coverage = std::make_shared<CoverageListener>();
  const auto sleep_between_changes = [&] {
    std::this_thread::sleep_for(node_count * std::chrono::milliseconds(5));
  };
  std::deque<Node> permanent_nodes;
  while (permanent_nodes.size() + 1 < node_count) {
    permanent_nodes.emplace_back(options).add_listener(coverage);
    permanent_nodes.back().start();
  }
  std::vector<double> samples;
  for (std::size_t round = 0; round < round_count; ++round) {
    Node transient_node(options);
    transient_node.add_listener(coverage);
    sleep_between_changes();
    const LocalTime join_time = LocalClock::now();
    transient_node.start();
    for (const Node& node : permanent_nodes) {
      while (node.node_count() != node_count) {
        throw_unless(LocalClock::now() < join_time + std::chrono::seconds(30),
                     "timed out waiting for node_count() to reach {} on every node", node_count);
        std::this_thread::yield();
      }
    }
    samples.push_back(to_milliseconds(LocalClock::now() - join_time));

    sleep_between_changes();
    const LocalTime stop_time = LocalClock::now();
    transient_node.stop();
    samples.push_back(to_milliseconds(coverage->wait_for_full_coverage() - stop_time));
  }
  return samples;
}

/// Returns the median of every second sample from `first_index`, or nullopt if there are none.
std::optional<double> compute_strided_median(const std::vector<double>& samples,
                                             std::size_t first_index) {
  std::vector<double> selected_samples;
  for (std::size_t i = first_index; i < samples.size(); i += 2) {
    selected_samples.push_back(samples[i]);
  }
  return selected_samples.empty() ? std::nullopt : std::optional(compute_median(selected_samples));
}

}  // namespace

void measure_handover(ScenarioRun& run) {
  constexpr std::array descriptions{"join until all nodes have applied it",
                                    "clean stop until the keys have new owners"};
  const auto round_count = run.select_by_mode<std::size_t>(31, 2);
  for (const std::size_t node_count : {std::size_t{3}, run.select_by_mode<std::size_t>(20, 4)}) {
    run.log_progress(fmt::format("{} nodes, {}", node_count, python_peer_name));
    const test::RedisServer python_server;
    const std::vector<double> python_samples =
        run_python_peer(run, {"handover", std::to_string(python_server.get_port()),
                              std::to_string(node_count), std::to_string(round_count)});
    for (const std::string& store_option : run.get_options().stores) {
      const BenchStore store(store_option);
      const std::string case_name =
          fmt::format("{} nodes, {}", node_count, get_store_display_name(store_option));
      run.log_progress(case_name);
      const std::vector<double> samples =
          measure_handover_ms(store.make_node_options(run.get_options()), node_count, round_count);
      for (std::size_t i = 0; i < descriptions.size(); ++i) {
        run.add_row({.label = fmt::format("{}: {}", descriptions.at(i), case_name),
                     .unit = "ms",
                     .value = *compute_strided_median(samples, i),
                     .peer_value = compute_strided_median(python_samples, i),
                     .peer_name = python_samples.empty() ? "" : python_peer_name,
                     .target = make_speedup_target(node_count == 3 ? 1 : 2)});
      }
    }
  }
}

}  // namespace hashring::bench
