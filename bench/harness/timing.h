#pragma once

#include <hashring/types.h>

#include <cstddef>
#include <functional>

#include "harness/scenario_run.h"

namespace hashring::bench {

inline double to_milliseconds(Duration duration) {
  return static_cast<double>(duration.count()) / 1e3;
}
inline double to_seconds(Duration duration) { return to_milliseconds(duration) / 1e3; }

/// Times `run_iteration` with Google Benchmark, on `thread_count` concurrent threads. Returns the
/// nanoseconds per call on one thread, as the median of several repetitions.
///
/// `run_iteration` makes `call_count` calls of the measured function. It returns a value that
/// depends on their results, so that the compiler cannot remove them.
double measure_ns_per_call(const ScenarioRun& run, std::size_t call_count,
                           const std::function<std::size_t()>& run_iteration, int thread_count = 1);

/// Applies `measure_ns_per_call` to a loop that calls `function(key)` for each of `keys`.
/// `function` returns a number or a `bool`.
template <typename Keys, typename Function>
double measure_ns_per_key(const ScenarioRun& run, const Keys& keys, Function function,
                          int thread_count = 1) {
  const auto run_iteration = [&] {
    std::size_t sum = 0;
    for (const auto& key : keys) {
      sum += static_cast<std::size_t>(function(key));
    }
    return sum;
  };
  return measure_ns_per_call(run, keys.size(), run_iteration, thread_count);
}

}  // namespace hashring::bench
