#include "harness/timing.h"

#include <benchmark/benchmark.h>

#include "harness/statistics.h"

namespace hashring::bench {
namespace {

/// Stores Google Benchmark's results instead of printing them.
class IterationTimeCollector final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type == Run::RT_Iteration) {
        // `real_accumulated_time` is the mean over the threads, and `iterations` is their sum.
        seconds_per_iteration.push_back(run.real_accumulated_time *
                                        static_cast<double>(run.threads) /
                                        static_cast<double>(run.iterations));
      }
    }
  }

  /// One sample for each repetition.
  std::vector<double> seconds_per_iteration;
};

}  // namespace

double measure_ns_per_call(const ScenarioRun& run, std::size_t call_count,
                           const std::function<std::size_t()>& run_iteration, int thread_count) {
  const auto run_benchmark = [&](benchmark::State& state) {
    for ([[maybe_unused]] auto iteration : state) {
      benchmark::DoNotOptimize(run_iteration());
    }
  };
  benchmark::RegisterBenchmark("calls", run_benchmark)
      ->Threads(thread_count)
      ->UseRealTime()
      ->MinTime(run.select_by_mode(0.05, 1e-6))
      ->Repetitions(run.select_by_mode(5, 1));
  IterationTimeCollector collector;
  benchmark::RunSpecifiedBenchmarks(&collector, "all");
  benchmark::ClearRegisteredBenchmarks();
  return compute_median(collector.seconds_per_iteration) * 1e9 / static_cast<double>(call_count);
}

}  // namespace hashring::bench
