// The calls scenario: the latency of a running node's lookups, including the lease check and the
// call to the hasher module.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "baselines/legacy_format.h"
#include "baselines/lookup_peers.h"
#include "baselines/python_peer.h"
#include "harness/bench_store.h"
#include "harness/keys.h"
#include "harness/redis_connection.h"
#include "harness/statistics.h"
#include "harness/throw_unless.h"
#include "harness/timing.h"
#include "scenarios/scenarios.h"
#include "test_support/policy_ring.h"

namespace hashring::bench {
namespace {

/// A ring of `node_count` nodes, of which only one runs. The others are legacy entries in Redis, at
/// the points that the weighting policy computes, so they have no threads that affect the timing.
class LookupRing {
 public:
  LookupRing(BenchOptions options, const std::string& hasher, std::size_t node_count)
      : node_count_(node_count) {
    const auto policy = Modules().load<WeightingPolicy>(options.weighting);
    test::PolicyRing other_nodes(1);
    while (other_nodes.get_node_count() + 1 < node_count) {
      other_nodes.add_nodes({policy});
    }
    const auto replicas = other_nodes.get_layout().ring.replicas();
    // A heartbeat time in the future keeps the entries from expiring.
    const std::string score = format_legacy_score(std::chrono::hours(1));
    redis::Command command{"ZADD", store_.get_ring_name()};
    for (const auto [point, node_index] : replicas) {
      command.insert(command.end(), {score, format_legacy_member(point, node_index)});
    }
    RedisConnection(store_).execute_command(command);

    options.hasher = hasher;
    NodeOptions node_options = store_.make_node_options(options);
    // Use the mean weight of the other nodes. A legacy node has a weight of 1 per 16 replicas.
    node_options.weight =
        static_cast<double>(replicas.size()) /
        static_cast<double>(legacy_replicas_per_node * other_nodes.get_node_count());
    node_.emplace(std::move(node_options)).start();
    throw_unless(node_->node_count() == node_count, "the ring has {} nodes, expected {}",
                 node_->node_count(), node_count);
  }

  const Node& get_node() const { return *node_; }
  std::size_t get_node_count() const { return node_count_; }
  std::uint16_t get_redis_port() { return store_.get_redis_server().get_port(); }

 private:
  std::size_t node_count_;
  BenchStore store_{"redis"};
  std::optional<Node> node_;
};

enum class TargetMode : std::uint8_t { without_targets, with_targets };

/// Measures the lookups of the running node of a `LookupRing`, for keys of one format.
class LookupBenchmark {
 public:
  LookupBenchmark(ScenarioRun& run, LookupRing& ring, KeyFormat key_format)
      : run_(run),
        ring_(ring),
        node_(ring.get_node()),
        key_format_(key_format),
        case_name_(fmt::format("{} nodes, {}, {}", ring.get_node_count(), node_.hasher().name(),
                               get_format_name(key_format))),
        key_strings_(make_keys(key_format, run.select_by_mode<std::size_t>(100'000, 500))),
        keys_(key_strings_.begin(), key_strings_.end()),
        batch_results_(std::make_unique<bool[]>(keys_.size())) {
    run.log_progress(case_name_);
    owned_keys_ = find_owned_keys();
  }

  void compare_with_peers(TargetMode mode) {
    const auto make_target = [&](double speedup) {
      return mode == TargetMode::with_targets ? std::optional(make_speedup_target(speedup))
                                              : std::nullopt;
    };
    const PeerLookupTimes peer_times =
        measure_peer_lookups(run_, ring_.get_node_count(), node_.hasher(), keys_);
    const std::optional<double> python_ns = measure_python_contains();
    // Owned keys are measured separately, because `contains` checks the lease only for them.
    for (const auto& [call_name, call_ns] :
         {std::pair{"contains", measure_contains(keys_)},
          {"contains, owned keys", measure_contains(owned_keys_)},
          {"owner", measure_owner()}}) {
      add_row(call_name, call_ns, peer_times.upper_bound_ns, "upper_bound, 160 points",
              make_target(3));
      add_row(call_name, call_ns, peer_times.ketama_ns, "libmemcached ketama", make_target(3));
      add_row(call_name, call_ns, python_ns, fmt::format("{}'s contains", python_peer_name),
              make_target(30));
    }
    const bool has_short_keys =
        key_format_ == KeyFormat::short_id || key_format_ == KeyFormat::account;
    add_row("contains, batch", measure_batch_contains(keys_), peer_times.maglev_ns, "Maglev table",
            has_short_keys ? make_target(2) : std::nullopt);
  }

  void compare_hold_with_contains() {
    const auto acquire_and_release_hold = [&](std::string_view key) {
      return node_.hold(key).token();
    };
    add_row("hold", measure_ns_per_key(run_, owned_keys_, acquire_and_release_hold),
            measure_contains(owned_keys_), "hashring's contains", make_slowdown_target(4));
  }

  void compare_thread_counts() {
    const char* peer_name = "hashring, one thread";
    add_row("contains, two threads", measure_contains(keys_, 2), measure_contains(keys_), peer_name,
            make_slowdown_target(1.4));
    add_row("owner, two threads", measure_owner(2), measure_owner(), peer_name,
            make_slowdown_target(1.4));
    // Hashing shares no state between threads, so this row shows the machine's own scaling.
    const Hasher& hasher = node_.hasher();
    const auto hash_key = [&](std::string_view key) { return hasher.ring_point(key); };
    add_row("ring_point, two threads", measure_ns_per_key(run_, keys_, hash_key, 2),
            measure_ns_per_key(run_, keys_, hash_key), peer_name);
  }

  /// Requires `KeyFormat::short_id`, whose keys are the same integers as strings.
  void compare_integer_with_string_keys() {
    const char* peer_name = "hashring, string keys";
    std::vector<std::int64_t> integer_keys(keys_.size());
    std::ranges::iota(integer_keys, 0);
    add_row("contains, integer keys", measure_contains(integer_keys), measure_contains(keys_),
            peer_name);
    add_row("contains, batch, integer keys", measure_batch_contains(integer_keys),
            measure_batch_contains(keys_), peer_name);
  }

  void compare_with_smaller_ring(const LookupBenchmark& baseline) {
    const std::string peer_name =
        fmt::format("hashring, {} nodes", baseline.ring_.get_node_count());
    add_row("contains", measure_contains(keys_), baseline.measure_contains(baseline.keys_),
            peer_name, make_slowdown_target(1.4));
    add_row("owner", measure_owner(), baseline.measure_owner(), peer_name,
            make_slowdown_target(1.4));
  }

 private:
  /// Throws `Error` if the lookup functions disagree about a key, or if the node owns no key.
  std::vector<std::string_view> find_owned_keys() {
    node_.contains(keys_, {batch_results_.get(), keys_.size()});
    const NodeName node_name(node_.stats().member);
    std::vector<std::string_view> owned_keys;
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      const std::string_view key = keys_[i];
      const bool is_owned = batch_results_[i];
      throw_unless(node_.contains(key) == is_owned && (node_.owner(key) == node_name) == is_owned &&
                       static_cast<bool>(node_.hold(key)) == is_owned,
                   "contains, batch contains, owner and hold disagree about key \"{}\"", key);
      if (is_owned) {
        owned_keys.push_back(key);
      }
    }
    throw_unless(!owned_keys.empty(), "the node owns none of the {} keys", keys_.size());
    return owned_keys;
  }

  // The measure functions return nanoseconds per key.

  template <typename Key>
  double measure_contains(const std::vector<Key>& keys, int thread_count = 1) const {
    return measure_ns_per_key(
        run_, keys, [&](Key key) { return node_.contains(key); }, thread_count);
  }

  template <typename Key>
  double measure_batch_contains(const std::vector<Key>& keys) {
    return measure_ns_per_call(run_, keys.size(), [&] {
      node_.contains(keys, {batch_results_.get(), keys.size()});
      return static_cast<std::size_t>(batch_results_[0]);
    });
  }

  double measure_owner(int thread_count = 1) const {
    return measure_ns_per_key(
        run_, keys_, [&](std::string_view key) { return node_.owner(key).id().size(); },
        thread_count);
  }

  /// Returns nullopt if the Python peer is unavailable or does not support the hasher. Under
  /// --quick, it measures only one key format.
  std::optional<double> measure_python_contains() const {
    const std::string hasher(node_.hasher().name());
    const bool is_supported = hasher == "xxhash" || hasher == "crc32";
    if (!is_supported || (run_.get_options().is_quick && key_format_ != KeyFormat::account)) {
      return std::nullopt;
    }
    const std::vector<double> samples =
        run_python_peer(run_, {"contains", std::to_string(ring_.get_redis_port()), hasher},
                        fmt::to_string(fmt::join(keys_, "\n")));
    return samples.empty() ? std::nullopt : std::optional(compute_median(samples));
  }

  /// Does nothing if `peer_ns` is nullopt.
  void add_row(std::string_view call_name, double call_ns, std::optional<double> peer_ns,
               std::string peer_name, std::optional<Target> target = {}) {
    if (peer_ns) {
      run_.add_row({.label = fmt::format("{}: {}", call_name, case_name_),
                    .unit = "ns",
                    .value = call_ns,
                    .peer_value = peer_ns,
                    .peer_name = std::move(peer_name),
                    .target = target});
    }
  }

  ScenarioRun& run_;
  LookupRing& ring_;
  const Node& node_;
  KeyFormat key_format_;
  std::string case_name_;
  std::vector<std::string> key_strings_;
  std::vector<std::string_view> keys_;
  std::vector<std::string_view> owned_keys_;
  std::unique_ptr<bool[]> batch_results_;
};

}  // namespace

void measure_calls(ScenarioRun& run) {
  const BenchOptions& options = run.get_options();
  LookupRing medium_ring(options, options.hasher, run.select_by_mode<std::size_t>(100, 4));
  for (const KeyFormat format : key_formats) {
    LookupBenchmark benchmark(run, medium_ring, format);
    benchmark.compare_with_peers(TargetMode::with_targets);
    benchmark.compare_hold_with_contains();
    benchmark.compare_thread_counts();
    if (format == KeyFormat::short_id) {
      benchmark.compare_integer_with_string_keys();
    }
  }

  LookupRing small_ring(options, options.hasher, run.select_by_mode<std::size_t>(10, 2));
  LookupBenchmark(run, small_ring, KeyFormat::account)
      .compare_with_peers(TargetMode::without_targets);

  LookupRing large_ring(options, options.hasher,
                        run.select_by_mode<std::size_t>(options.max_node_count, 8));
  LookupBenchmark large_benchmark(run, large_ring, KeyFormat::account);
  large_benchmark.compare_with_peers(TargetMode::without_targets);
  large_benchmark.compare_with_smaller_ring(LookupBenchmark(run, medium_ring, KeyFormat::account));

  for (const char* hasher : {"xxhash", "crc32"}) {
    if (hasher != medium_ring.get_node().hasher().name()) {
      LookupRing ring(options, hasher, medium_ring.get_node_count());
      for (const KeyFormat format : key_formats) {
        LookupBenchmark(run, ring, format).compare_with_peers(TargetMode::without_targets);
      }
    }
  }
}

}  // namespace hashring::bench
