// The balance scenario: the real weighting module on simulated rings, called as nodes call it.

#include <fmt/format.h>
#include <hashring/module.h>

#include <algorithm>
#include <set>

#include "harness/timing.h"
#include "scenarios/ring_simulation.h"
#include "scenarios/scenarios.h"

namespace hashring::bench {
namespace {

using Phase = std::function<PhaseMetrics(RingSimulation&)>;

std::shared_ptr<WeightingPolicy> load_random_policy(int point_count) {
  return Modules().load<WeightingPolicy>("random",
                                         {.settings = {{"replicas", std::to_string(point_count)}}});
}

struct MetricsPair {
  PhaseMetrics hashring;
  PhaseMetrics peer;
};

/// One ring with the policy under test, and one with 16 random points per node as the peer.
struct SimulationPair {
  MetricsPair run_phase(const Phase& phase) { return {phase(hashring), phase(peer)}; }

  RingSimulation hashring;
  RingSimulation peer;
};

/// Measures the weighting policy on rings of `node_count` nodes.
class BalanceBenchmark {
 public:
  BalanceBenchmark(ScenarioRun& run, std::size_t node_count)
      : run_(run),
        node_count_(node_count),
        policy_(Modules().load<WeightingPolicy>(run.get_options().weighting)) {}

  void measure_equal_weights() {
    SimulationPair simulations = make_simulations();
    measure_growth(simulations);
    measure_node_removal(simulations);

    const MetricsPair restart_metrics =
        measure_phase(simulations, "rolling restart", &RingSimulation::run_rolling_restart);
    add_row("movement, rolling restart", "", restart_metrics, &PhaseMetrics::movement_ratio, 1.25);

    const auto change_count = run_.select_by_mode<std::size_t>(5000, 10);
    const MetricsPair churn_metrics =
        measure_phase(simulations, fmt::format("{} random changes", change_count),
                      std::bind_back(&RingSimulation::apply_random_changes, change_count));
    add_row("max points per node", "", churn_metrics, &PhaseMetrics::max_point_count, 64);
  }

  void measure_unequal_weights(const std::vector<double>& weights) {
    SimulationPair simulations = make_simulations(nullptr, weights);
    simulations.run_phase(&RingSimulation::grow_ring);
    measure_phase(simulations, fmt::format("weights {}", fmt::join(weights, ":")),
                  make_short_churn_phase());
  }

  void measure_equal_cost_keys() {
    run_.log_progress(make_label("100 keys per node"));
    const auto workload = test::make_random_workload(100 * node_count_, /*seed=*/node_count_);
    SimulationPair simulations = make_simulations(workload);
    add_row("movement, growth, 100 keys per node", "",
            simulations.run_phase(&RingSimulation::grow_ring), &PhaseMetrics::movement_ratio, 1.05);
    measure_key_addition(simulations.hashring.get_ring(), *workload);
    add_row("max deviation beyond one key, 100 keys per node", "%",
            simulations.run_phase(make_short_churn_phase()),
            &PhaseMetrics::max_deviation_beyond_one_key, 5);
  }

  void measure_zipf_costs() {
    run_.log_progress(make_label("Zipf costs"));
    SimulationPair simulations = make_simulations(
        test::make_random_workload(100 * node_count_, /*seed=*/node_count_, /*zipf_exponent=*/1));
    simulations.run_phase(&RingSimulation::grow_ring);
    add_row("max load divided by its lower bound, Zipf costs", "",
            simulations.run_phase(make_short_churn_phase()), &PhaseMetrics::max_cost_ratio, 1.1);
  }

  /// Compares a ring in which half of the nodes are legacy nodes with one in which all are.
  void measure_mixed_ring(bool hashring_joins_first) {
    const std::string case_name =
        fmt::format("half legacy, {} first", hashring_joins_first ? "hashring" : "legacy");
    run_.log_progress(make_label(case_name));
    // A small ring of random points is sometimes balanced by chance, so average over several seeds.
    const auto seed_count = run_.select_by_mode<std::size_t>(1 + (200 / node_count_), 1);
    const auto compute_mean_max_load = [&](const std::shared_ptr<WeightingPolicy>& policy) {
      double mean_max_load = 0;
      for (std::size_t seed = 0; seed < seed_count; ++seed) {
        test::PolicyRing ring(seed);
        for (std::size_t node_index = 0; node_index < node_count_; ++node_index) {
          const bool is_in_first_half = node_index < node_count_ / 2;
          // A node with a null policy is a legacy node.
          ring.add_nodes({is_in_first_half == hashring_joins_first ? policy : nullptr});
        }
        ring.run_until_stable();
        mean_max_load += std::ranges::max(ring.compute_loads()) / static_cast<double>(seed_count);
      }
      return mean_max_load;
    };
    run_.add_row({.label = make_label("max load, " + case_name),
                  .value = compute_mean_max_load(policy_),
                  .peer_value = compute_mean_max_load(nullptr),
                  .peer_name = "all legacy",
                  .target = make_speedup_target(1)});
  }

  void measure_simultaneous_start() {
    run_.log_progress(make_label("simultaneous start"));
    test::PolicyRing ring(/*seed=*/node_count_);
    ring.add_nodes({policy_}, node_count_);
    ring.run_until_stable();
    const test::PolicyRing::Stats stats = ring.collect_stats();
    run_.add_row({.label = make_label("placement attempts per node, simultaneous start"),
                  .value = static_cast<double>(1 + stats.move_count + stats.conflict_count) /
                           static_cast<double>(node_count_),
                  .target = make_max_target(3)});
    run_.add_row({.label = make_label("max load, simultaneous start"),
                  .value = std::ranges::max(ring.compute_loads()),
                  .target = make_max_target(1.05)});
  }

 private:
  void measure_growth(SimulationPair& simulations) {
    const MetricsPair metrics = measure_phase(simulations, "growth", &RingSimulation::grow_ring);
    add_row("max load, growth", "", metrics, &PhaseMetrics::max_load, 1.05);
    // Repeat that row for peers with more points.
    for (const int point_count : {160, 256}) {
      RingSimulation peer({load_random_policy(point_count)}, node_count_, Rebalancing::disabled);
      ResultRow row = run_.get_rows().back();
      row.peer_value = peer.grow_ring().max_load;
      row.peer_name = fmt::format("{} random points", point_count);
      run_.add_row(std::move(row));
    }
    add_row("movement, growth", "", metrics, &PhaseMetrics::movement_ratio, 1.05);
  }

  /// Runs each phase on a separate copy of `simulations`.
  void measure_node_removal(const SimulationPair& simulations) {
    const auto measure_on_copy = [&](std::string_view phase_name, const Phase& phase) {
      SimulationPair copy = simulations;
      return measure_phase(copy, phase_name, phase);
    };
    measure_on_copy("one crash", std::bind_back(&RingSimulation::remove_nodes_simultaneously, 1U));

    const MetricsPair departure_metrics = measure_on_copy(
        "departures",
        std::bind_back(&RingSimulation::remove_nodes_sequentially, (node_count_ + 9) / 10));
    add_row("movement, departures", "", departure_metrics, &PhaseMetrics::movement_ratio, 1.55);

    const MetricsPair halving_metrics = measure_on_copy(
        "half of the nodes leave",
        std::bind_back(&RingSimulation::remove_nodes_simultaneously, node_count_ / 2));
    add_row("movement, half of the nodes leave", "", halving_metrics, &PhaseMetrics::movement_ratio,
            1.55);
    run_.add_row(
        {.label = make_label("simulated rebalancing time, half of the nodes leave"),
         .unit = "s",
         .value = to_seconds(halving_metrics.hashring.max_rebalance_time),
         .target = node_count_ <= 100 ? std::optional(make_max_target(10)) : std::nullopt});
  }

  /// Counts the moves in a balanced `ring`, before and after one key is added to `workload`.
  void measure_key_addition(test::PolicyRing ring, const Workload& workload) {
    std::vector<Point> key_points(workload.points().begin(), workload.points().end());
    key_points.push_back(static_cast<Point>(ring.draw_random_index(ring_size)));
    ring.run_until_stable();
    ring.set_workload(std::make_shared<Workload>(std::move(key_points)));
    ring.run_until_stable();
    run_.add_row({.label = make_label("moves while idle and after adding a key"),
                  .value = static_cast<double>(ring.collect_stats().move_count),
                  .target = make_max_target(0)});
  }

  /// Runs `phase` on both rings, and adds a row for the maximum deviation.
  MetricsPair measure_phase(SimulationPair& simulations, std::string_view phase_name,
                            const Phase& phase) {
    run_.log_progress(make_label(phase_name));
    const MetricsPair metrics = simulations.run_phase(phase);
    add_row(fmt::format("max deviation, {}", phase_name), "%", metrics,
            &PhaseMetrics::max_deviation, 5);
    return metrics;
  }

  SimulationPair make_simulations(const std::shared_ptr<const Workload>& workload = {},
                                  const std::vector<double>& weights = {1}) const {
    return {RingSimulation({.policy = policy_, .workload = workload}, node_count_,
                           Rebalancing::enabled, weights),
            RingSimulation({.policy = load_random_policy(16), .workload = workload}, node_count_,
                           Rebalancing::disabled, weights)};
  }

  Phase make_short_churn_phase() const {
    const auto change_count = run_.select_by_mode<std::size_t>(node_count_ > 100 ? 20 : 200, 4);
    return std::bind_back(&RingSimulation::apply_random_changes, change_count);
  }

  std::string make_label(std::string_view description) const {
    return fmt::format("{} nodes: {}", node_count_, description);
  }

  void add_row(std::string_view description, std::string unit, const MetricsPair& metrics,
               double PhaseMetrics::* metric, double max_value) {
    run_.add_row({.label = make_label(description),
                  .unit = std::move(unit),
                  .value = metrics.hashring.*metric,
                  .peer_value = metrics.peer.*metric,
                  .peer_name = "16 random points",
                  .target = make_max_target(max_value)});
  }

  ScenarioRun& run_;
  std::size_t node_count_;
  std::shared_ptr<WeightingPolicy> policy_;
};

}  // namespace

void measure_balance(ScenarioRun& run) {
  const auto max_node_count = run.select_by_mode<std::size_t>(run.get_options().max_node_count, 6);
  for (const std::size_t node_count : std::set<std::size_t>{2, 10, 100, max_node_count}) {
    if (node_count <= max_node_count) {
      BalanceBenchmark benchmark(run, node_count);
      benchmark.measure_equal_weights();
      benchmark.measure_unequal_weights({1, 2, 4});
      benchmark.measure_unequal_weights({1, 16});
      benchmark.measure_equal_cost_keys();
      benchmark.measure_zipf_costs();
      benchmark.measure_mixed_ring(/*hashring_joins_first=*/false);
      benchmark.measure_mixed_ring(/*hashring_joins_first=*/true);
    }
  }
  BalanceBenchmark(run, run.select_by_mode<std::size_t>(200, 10)).measure_simultaneous_start();
}

}  // namespace hashring::bench
