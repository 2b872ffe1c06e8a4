#include "harness/host_process.h"

#include <fmt/format.h>

#include <csignal>

#include "harness/throw_unless.h"
#include "test_support/poll.h"

namespace hashring::bench {

double read_proc_value(pid_t pid, std::string_view file_name, std::string_view label) {
  const std::string path = fmt::format("/proc/{}/{}", pid, file_name);
  const std::string text = test::read_file(path);
  throw_unless(text.contains(label), "{} has no \"{}\": the process has exited", path, label);
  return std::stod(text.substr(text.find(label) + label.size()));
}

HostProcess::HostProcess(const ScenarioRun& run, const std::vector<std::string>& arguments)
    : process_({.command = make_command(run, arguments)}) {}

double HostProcess::read_peak_memory_mb() const {
  return read_proc_value(get_pid(), "status", "VmHWM:") * 1024 / 1e6;
}

Duration HostProcess::wait_for_stdout(std::string_view expected_text) const {
  const auto has_expected_text = [&] { return read_stdout().contains(expected_text); };
  if (!test::poll_until(has_expected_text, std::chrono::minutes(2))) {
    throw Error(fmt::format("timed out waiting for the host to print \"{}\"; stderr: {}",
                            expected_text, process_.read_stderr()));
  }
  return LocalClock::now() - start_time_;
}

Duration HostProcess::stop() {
  const LocalTime signal_time = LocalClock::now();
  process_.send_signal(SIGTERM);
  const int exit_code = process_.wait_for_exit();
  throw_unless(exit_code == 0, "the host exited with code {} after SIGTERM, expected 0", exit_code);
  return LocalClock::now() - signal_time;
}

std::vector<std::string> HostProcess::make_command(
    const ScenarioRun& run, const std::vector<std::string>& arguments) const {
  std::vector<std::string> command{test::hashring_command, "run"};
  command.append_range(store_.make_run_flags(run.get_options()));
  command.append_range(arguments);
  return command;
}

}  // namespace hashring::bench
