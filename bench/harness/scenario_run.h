#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "harness/bench_options.h"
#include "harness/result_row.h"

namespace hashring::bench {

/// The options and the results of one execution of a scenario. A scenario throws if hashring
/// behaves incorrectly, but not if a measurement misses its target.
class ScenarioRun {
 public:
  ScenarioRun(std::string scenario_name, BenchOptions options)
      : scenario_name_(std::move(scenario_name)), options_(std::move(options)) {}

  const std::string& get_scenario_name() const { return scenario_name_; }
  const BenchOptions& get_options() const { return options_; }
  const std::vector<ResultRow>& get_rows() const { return rows_; }

  /// Returns `quick_value` under --quick, and `full_value` otherwise.
  template <typename T>
  T select_by_mode(const T& full_value, const T& quick_value) const {
    return options_.is_quick ? quick_value : full_value;
  }

  void add_row(ResultRow row) { rows_.push_back(std::move(row)); }

  /// Writes `message` to stderr, prefixed with the scenario's name.
  void log_progress(std::string_view message) const {
    fmt::print(stderr, "{}: {}\n", scenario_name_, message);
  }

 private:
  std::string scenario_name_;
  BenchOptions options_;
  std::vector<ResultRow> rows_;
};

}  // namespace hashring::bench
