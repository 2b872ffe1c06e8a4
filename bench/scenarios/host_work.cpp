// The host-work scenario: the pipe and exec work plugins, and the CPU usage of an idle host.

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <sstream>

#include "harness/host_process.h"
#include "harness/keys.h"
#include "harness/throw_unless.h"
#include "harness/timing.h"
#include "scenarios/scenarios.h"
#include "test_support/poll.h"

namespace hashring::bench {
namespace {

/// Parses every event and maintains the set of keys, as a real worker must. It prints "all
/// acquired" when the number of keys equals its argument.
constexpr const char* pipe_worker_script = R"(
import json, os, sys
keys, partial_line = set(), b""
while block := os.read(0, 65536):
    lines, _, partial_line = (partial_line + block).rpartition(b"\n")
    for event in json.loads(b"[" + lines.replace(b"\n", b",") + b"]"):
        if event["event"] == "acquired":
            keys.add(event["key"])
            if len(keys) == int(sys.argv[1]):
                sys.stdout.write("all acquired\n")
        else:
            keys.remove(event["key"])
            sys.stdout.write(event["ack"] + "\n")
    sys.stdout.flush()
)";

void measure_pipe_plugin(ScenarioRun& run) {
  const int key_count = run.select_by_mode(1'000'000, 2000);
  HostProcess host(run, {"--keys", fmt::format("1..{}", key_count), "--work", "pipe", "--",
                         "python3", "-c", pipe_worker_script, std::to_string(key_count)});
  const auto add_throughput_row = [&](const char* description, Duration duration) {
    run.add_row({.label = fmt::format("pipe to a Python worker: {}", description),
                 .unit = "events/s",
                 .value = key_count / to_seconds(duration),
                 .target = make_min_target(200'000),
                 .is_higher_better = true});
  };
  add_throughput_row("acquired, including startup", host.wait_for_stdout("all acquired"));
  run.add_row({.label = fmt::format("pipe: the host's peak memory with {} keys", key_count),
               .unit = "MB",
               .value = host.read_peak_memory_mb(),
               .target = make_max_target(100)});
  add_throughput_row("released and acknowledged", host.stop());
}

void measure_exec_plugin(ScenarioRun& run) {
  const int key_count = run.select_by_mode(1000, 10);
  // Each child prints the id of its parent, which is the work-keeper process that monitors it.
  HostProcess host(run, {"--keys", fmt::format("1..{}", key_count), "--work", "exec", "--", "sh",
                         "-c", "echo $PPID; exec sleep 600"});
  const LocalTime start_time = LocalClock::now();
  throw_unless(
      test::poll_until([&] { return std::ranges::count(host.read_stdout(), '\n') >= key_count; }),
      "timed out waiting for {} child processes to start", key_count);
  const Duration startup_duration = LocalClock::now() - start_time;
  std::this_thread::sleep_for(std::chrono::milliseconds(run.select_by_mode(2000, 10)));

  // A monitor process exits with its child, so the number of monitors is the number of children.
  double total_memory_kib = 0;
  int child_count = 0;
  std::istringstream monitor_pids(host.read_stdout());
  for (pid_t monitor_pid = 0; monitor_pids >> monitor_pid; ++child_count) {
    total_memory_kib += read_proc_value(monitor_pid, "smaps_rollup", "Pss:");
  }
  run.add_row({.label = "exec: running children",
               .unit = "children",
               .value = static_cast<double>(child_count),
               .target = make_min_target(key_count),
               .is_higher_better = true});
  run.add_row({.label = "exec: supervision memory per child",
               .unit = "KiB",
               .value = total_memory_kib / child_count});
  run.add_row(
      {.label = "exec: starting all children", .unit = "s", .value = to_seconds(startup_duration)});
  run.add_row(
      {.label = "exec: stopping all children", .unit = "s", .value = to_seconds(host.stop())});
}

double read_cpu_seconds(pid_t pid) {
  clockid_t clock_id{};
  timespec cpu_time{};
  throw_unless(
      ::clock_getcpuclockid(pid, &clock_id) == 0 && ::clock_gettime(clock_id, &cpu_time) == 0,
      "cannot read the CPU time of process {}", pid);
  return static_cast<double>(cpu_time.tv_sec) + static_cast<double>(cpu_time.tv_nsec) / 1e9;
}

void measure_idle_host(ScenarioRun& run) {
  const test::TempDirectory directory;
  const std::vector<std::string> keys =
      make_keys(KeyFormat::account, run.select_by_mode<std::size_t>(100'000, 100));
  const std::string path = directory.write_file("keys", fmt::to_string(fmt::join(keys, "\n")));
  HostProcess host(run, {"--keys", "file:" + path});
  host.wait_for_stdout(" keys");
  const Duration duration = std::chrono::milliseconds(run.select_by_mode(20'000, 100));
  // Exclude the work that remains from the startup.
  std::this_thread::sleep_for(duration / 20);
  const double initial_cpu_seconds = read_cpu_seconds(host.get_pid());
  std::this_thread::sleep_for(duration);
  const double cpu_seconds = read_cpu_seconds(host.get_pid()) - initial_cpu_seconds;
  run.add_row(
      {.label = fmt::format("CPU usage of an idle host with a file of {} keys", keys.size()),
       .unit = "% of a core",
       .value = 100 * cpu_seconds / to_seconds(duration),
       .target = make_max_target(0.1)});
  host.stop();
}

}  // namespace

void measure_host_work(ScenarioRun& run) {
  measure_pipe_plugin(run);
  measure_exec_plugin(run);
  measure_idle_host(run);
}

}  // namespace hashring::bench
