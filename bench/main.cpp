#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/hasher.h>
#include <hashring/log.h>
#include <hashring/module.h>
#include <hashring/weighting.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <fstream>

#include "harness/report.h"
#include "scenarios/scenarios.h"

namespace hashring::bench {
namespace {

struct CommandLine {
  BenchOptions options;
  /// Empty to run all scenarios.
  std::vector<std::string> scenario_names;
  std::string json_path;
};

/// Declares the options of `app`, which stores their values in `command_line`.
void add_options(CLI::App& app, CommandLine& command_line) {
  std::vector<std::string> valid_names;
  std::string footer = "Scenarios:";
  for (const Scenario& scenario : scenarios) {
    valid_names.emplace_back(scenario.name);
    footer += fmt::format("\n  {:<12}{}", scenario.name, scenario.summary);
  }
  app.footer(footer);
  BenchOptions& options = command_line.options;
  app.add_option("scenario", command_line.scenario_names, "The scenarios to run (default: all)")
      ->check(CLI::IsMember(valid_names).description(""));
  app.add_flag("--quick", options.is_quick, "Use small sizes, to check that the scenarios work");
  app.add_option("--json", command_line.json_path, "Also write the results to this JSON file");
  app.option_defaults()->always_capture_default();
  app.add_option("--hasher", options.hasher, "The name or path of a hasher module");
  app.add_option("--weighting", options.weighting, "The name or path of a weighting module");
  app.add_option("--store", options.stores,
                 "local or redis for a temporary store, or a store's URL or module path")
      ->allow_extra_args(false);
  app.add_option("--nodes", options.max_node_count, "The number of nodes in the largest rings")
      ->check(CLI::Range(4, 10'000));
  app.add_option_function<std::string>(
         "--churn",
         [&options](const std::string& text) {
           options.churn_duration = *Settings{{"--churn", text}}.duration(
               "--churn", std::chrono::seconds(1), std::chrono::hours(24));
         },
         "The duration of the fleet scenario's churn phase")
      ->default_str(to_text(options.churn_duration));
}

/// Runs the selected scenarios, prints their results, and returns the exit code. If a scenario
/// throws, the remaining ones still run.
int run_scenarios(const CommandLine& command_line) {
  const auto& [options, scenario_names, json_path] = command_line;
  // Report an invalid module or output path before any scenario runs.
  Modules().load<Hasher>(options.hasher);
  Modules().load<WeightingPolicy>(options.weighting);
  std::ofstream json_file;
  if (!json_path.empty()) {
    json_file.open(json_path);
    if (!json_file) {
      throw ConfigError(fmt::format("cannot open the --json file {}", quote(json_path)));
    }
  }

  int exit_code = 0;
  std::vector<ScenarioRun> runs;
  for (const Scenario& scenario : scenarios) {
    if (scenario_names.empty() || std::ranges::contains(scenario_names, scenario.name)) {
      ScenarioRun& run = runs.emplace_back(std::string(scenario.name), options);
      try {
        scenario.measure(run);
      } catch (const std::exception& error) {
        run.log_progress(fmt::format("failed: {}", error.what()));
        exit_code = 1;
      }
    }
  }

  fmt::print("{}", format_table(runs));
  if (options.is_quick) {
    fmt::print("\nThis was a --quick run: its measurements do not indicate performance.\n");
  }
  if (json_file.is_open() && !(json_file << format_json(runs) << std::flush)) {
    throw Error(fmt::format("cannot write the --json file {}", quote(json_path)));
  }
  return exit_code;
}

}  // namespace
}  // namespace hashring::bench

int main(int argc, char** argv) try {
  CLI::App app("Benchmarks hashring against other implementations (peers), and prints one table",
               "hashring-bench");
  hashring::bench::CommandLine command_line;
  hashring::bench::add_options(app, command_line);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return hashring::bench::run_scenarios(command_line);
} catch (const std::exception& error) {
  std::fprintf(stderr, "hashring-bench: %s\n", error.what());
  return dynamic_cast<const hashring::ConfigError*>(&error) != nullptr ? 2 : 1;
}
