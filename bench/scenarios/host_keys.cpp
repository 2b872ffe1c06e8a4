// The host-keys scenario: the startup cost of a host with many keys, and its cost of a ring change.

#include <fmt/format.h>
#include <hashring/host.h>
#include <hashring/work_plugin.h>

#include <algorithm>
#include <atomic>
#include <fstream>

#include "harness/host_process.h"
#include "harness/keys.h"
#include "harness/statistics.h"
#include "harness/throw_unless.h"
#include "harness/timing.h"
#include "scenarios/scenarios.h"
#include "test_support/poll.h"

namespace hashring::bench {
namespace {

struct StartupCost {
  /// The median time until the host has acquired all keys.
  double seconds = 0;
  double peak_memory_mb = 0;
};

/// Waits until the `log` work plugin reports `key_count` keys, and returns the host's uptime.
Duration wait_for_logged_key_count(const HostProcess& host, std::size_t key_count) {
  return host.wait_for_stdout(fmt::format(", {} keys", key_count));
}

/// `key_source` is the value of --keys, and contains `key_count` keys.
StartupCost measure_startup(const ScenarioRun& run, const std::string& key_source,
                            std::size_t key_count) {
  std::vector<double> samples(run.select_by_mode<std::size_t>(3, 1));
  double peak_memory_mb = 0;
  for (double& sample : samples) {
    HostProcess host(run, {"--keys", key_source});
    sample = to_seconds(wait_for_logged_key_count(host, key_count));
    peak_memory_mb = std::max(peak_memory_mb, host.read_peak_memory_mb());
    host.stop();
  }
  return {compute_median(samples), peak_memory_mb};
}

void add_startup_rows(ScenarioRun& run, const std::string& case_name, StartupCost cost) {
  run.add_row({.label = "startup time: " + case_name,
               .unit = "s",
               .value = cost.seconds,
               .target = make_max_target(1)});
  run.add_row({.label = "peak memory: " + case_name,
               .unit = "MB",
               .value = cost.peak_memory_mb,
               .target = make_max_target(100)});
}

void measure_range_source(ScenarioRun& run, std::size_t key_count) {
  const StartupCost cost = measure_startup(run, fmt::format("1..{}", key_count), key_count);
  add_startup_rows(run, fmt::format("a range of {} keys", key_count), cost);

  const StartupCost scaled_cost =
      measure_startup(run, fmt::format("1..{}", 10 * key_count), 10 * key_count);
  run.add_row({.label = "scaling to 10x the keys: startup time",
               .unit = "times",
               .value = scaled_cost.seconds / cost.seconds,
               .target = make_max_target(13)});
  run.add_row({.label = "scaling to 10x the keys: peak memory",
               .unit = "times",
               .value = scaled_cost.peak_memory_mb / cost.peak_memory_mb,
               .target = make_max_target(13)});
}

void measure_file_source(ScenarioRun& run, std::size_t key_count) {
  const test::TempDirectory directory;
  for (const KeyFormat format : {KeyFormat::account, KeyFormat::uuid}) {
    const std::string path = directory.write_file(
        "keys", fmt::format("{}\n", fmt::join(make_keys(format, key_count), "\n")));
    const std::string case_name =
        fmt::format("a file of {} keys ({})", key_count, get_format_name(format));
    add_startup_rows(run, case_name, measure_startup(run, "file:" + path, key_count));

    HostProcess host(run, {"--keys", "file:" + path});
    host.wait_for_stdout(" keys");
    std::ofstream(path, std::ios::app) << "appended\n";
    wait_for_logged_key_count(host, key_count + 1);
    run.add_row({.label = "peak memory during a reload: " + case_name,
                 .unit = "MB",
                 .value = host.read_peak_memory_mb()});
    host.stop();
  }
}

/// Gives a node one fixed point.
class SinglePointPolicy final : public WeightingPolicy {
 public:
  explicit SinglePointPolicy(Point point) : point_(point) {}

  std::optional<Duration> get_rebalance_delay(const PlacementContext& context) const override {
    const auto replicas = context.layout.ring.replicas();
    const bool has_point = std::ranges::contains(replicas, context.self_index, &Replica::node);
    return has_point ? std::nullopt : std::optional(Duration::zero());
  }
  std::vector<Point> compute_points(const PlacementContext& /*context*/) const override {
    return {point_};
  }

 private:
  Point point_;
};

/// Counts the acquired keys. After a batch of events that no other batch follows immediately, it
/// publishes the count and the current time.
class KeyCountingPlugin final : public WorkPlugin {
 public:
  void on_acquired(const Job& job) override {
    checksum_ += static_cast<unsigned char>(job.key[0]);
    ++key_count_;
  }
  void on_released(const Job& job, Release /*release*/) override {
    checksum_ -= static_cast<unsigned char>(job.key[0]);
    --key_count_;
  }
  void flush(bool has_more_batches) override {
    if (!has_more_batches) {
      last_flush_time_ = LocalClock::now();
      flushed_key_count_ = key_count_;
    }
  }

  std::size_t get_key_count() const { return flushed_key_count_; }

  /// Waits until a batch ends with `expected_count` keys, and returns the time at which it ended.
  LocalTime wait_for_key_count(std::size_t expected_count) const {
    throw_unless(test::poll_until([&] { return flushed_key_count_ == expected_count; }),
                 "timed out waiting for the host to own {} keys", expected_count);
    return last_flush_time_;
  }

 private:
  /// Updating this reads each key from memory, as a real plugin would.
  std::size_t checksum_ = 0;
  std::size_t key_count_ = 0;
  std::atomic<std::size_t> flushed_key_count_ = 0;
  std::atomic<LocalTime> last_flush_time_{};
};

/// A second node repeatedly joins and stops, which moves about `moved_key_count` of the host's
/// `key_count` keys each time. The times include the requests to the store.
void measure_ring_change(ScenarioRun& run, std::size_t key_count, std::size_t moved_key_count) {
  const BenchStore store("local");
  NodeOptions options = store.make_node_options(run.get_options());
  const auto plugin = std::make_shared<KeyCountingPlugin>();
  options.weighting = std::make_shared<SinglePointPolicy>(0);
  Host host({.node = options, .keys = fmt::format("1..{}", key_count), .work = plugin});
  const std::jthread host_thread([&](const std::stop_token& stop) { host.run(stop); });
  plugin->wait_for_key_count(key_count);

  options.weighting =
      std::make_shared<SinglePointPolicy>(ring_size - ring_size * moved_key_count / key_count);
  Node second_node(options);
  const std::size_t min_released_count = moved_key_count * 8 / 10;
  std::vector<double> release_samples;
  std::vector<double> acquire_samples;
  for (int round = 0; round < run.select_by_mode(21, 2); ++round) {
    const LocalTime join_time = LocalClock::now();
    second_node.start();
    release_samples.push_back(to_milliseconds(LocalClock::now() - join_time));
    throw_unless(
        test::poll_until([&] { return plugin->get_key_count() < key_count - min_released_count; }),
        "timed out waiting for the host to release more than {} keys", min_released_count);
    const LocalTime stop_time = LocalClock::now();
    second_node.stop();
    acquire_samples.push_back(to_milliseconds(plugin->wait_for_key_count(key_count) - stop_time));
  }

  const auto add_row = [&](std::string label, const std::vector<double>& samples) {
    run.add_row({.label = std::move(label),
                 .unit = "ms",
                 .value = compute_median(samples),
                 .target = make_max_target(10)});
  };
  add_row(fmt::format("releasing {} of {} keys when a node joins", moved_key_count, key_count),
          release_samples);
  add_row(fmt::format("acquiring {} of {} keys when a node stops", moved_key_count, key_count),
          acquire_samples);
}

}  // namespace

void measure_host_keys(ScenarioRun& run) {
  const auto key_count = run.select_by_mode<std::size_t>(1'000'000, 1000);
  measure_range_source(run, key_count);
  measure_file_source(run, key_count);
  const auto moved_key_count = run.select_by_mode<std::size_t>(10'000, 200);
  measure_ring_change(run, 10 * moved_key_count, moved_key_count);
  measure_ring_change(run, 100 * moved_key_count, moved_key_count);
}

}  // namespace hashring::bench
