#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "harness/bench_store.h"
#include "harness/scenario_run.h"
#include "test_support/process.h"

namespace hashring::bench {

/// Returns the number that follows `label` in /proc/`pid`/`file_name`. Throws `Error` if the label
/// is missing, as it is after the process has exited.
double read_proc_value(pid_t pid, std::string_view file_name, std::string_view label);

/// A `hashring run` process that is the only node of a ring in a new local store.
class HostProcess {
 public:
  /// `arguments` follow the flags that select the store and the modules.
  HostProcess(const ScenarioRun& run, const std::vector<std::string>& arguments);

  pid_t get_pid() const { return process_.get_pid(); }
  std::string read_stdout() const { return process_.read_stdout(); }
  double read_peak_memory_mb() const;

  /// Waits until stdout contains `expected_text`, and returns the time since the process started.
  Duration wait_for_stdout(std::string_view expected_text) const;

  /// Sends SIGTERM, and returns the time until the process exited. Throws `Error` unless the exit
  /// code is 0.
  Duration stop();

 private:
  std::vector<std::string> make_command(const ScenarioRun& run,
                                        const std::vector<std::string>& arguments) const;

  BenchStore store_{"local"};
  LocalTime start_time_ = LocalClock::now();
  test::Process process_;
};

}  // namespace hashring::bench
