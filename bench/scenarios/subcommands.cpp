// The stdin and reports scenarios: the subcommands point, owner and print, and the HTTP endpoints.

#include <fmt/format.h>
#include <hashring/ring_view.h>

#include <random>

#include "harness/bench_store.h"
#include "harness/keys.h"
#include "harness/statistics.h"
#include "harness/throw_unless.h"
#include "harness/timing.h"
#include "http_client/http_client.h"
#include "scenarios/scenarios.h"
#include "test_support/poll.h"
#include "test_support/process.h"
#include "test_support/scripted_member.h"

namespace hashring::bench {
namespace {

/// Writes the records of `node_count` members that have claimed all their ranges. No nodes run, so
/// none competes with the measured process for CPU time. The records expire after one lease.
void write_member_records(const BenchStore& store, const BenchOptions& options,
                          std::size_t node_count) {
  constexpr std::size_t points_per_node = 40;
  std::mt19937 random(1);
  std::vector<Replica> replicas(node_count * points_per_node);
  for (std::size_t i = 0; i < replicas.size(); ++i) {
    replicas[i] = {static_cast<Point>(random()), static_cast<std::uint32_t>(i % node_count)};
  }
  const Ring ring(std::move(replicas));
  const std::string hasher_name(Modules().load<Hasher>(options.hasher)->name());
  test::ScriptedMember member(test::open_store(store.get_url(), {.ring = store.get_ring_name()}));
  member.record.hasher = hasher_name;
  for (std::uint32_t node_index = 0; node_index < node_count; ++node_index) {
    std::vector<Point> points;
    for (const Replica& replica : ring.replicas()) {
      if (replica.node == node_index) {
        points.push_back(replica.point);
      }
    }
    std::vector<Claim> claims;
    for (const Range range : ring.ranges(node_index)) {
      claims.push_back({range});
    }
    member.id = fmt::format("worker-{}:{}:{:08x}", node_index, 1000 + node_index, node_index);
    const CommitResult result = member.join_ring(std::move(points), std::move(claims));
    throw_unless(result.status == CommitResult::Status::ok,
                 "the store rejected the join of member {}", member.id);
  }
}

double measure_median_ms(const ScenarioRun& run, const std::function<void()>& operation) {
  std::vector<double> samples(run.select_by_mode<std::size_t>(5, 1));
  for (double& sample : samples) {
    const LocalTime start_time = LocalClock::now();
    operation();
    sample = to_milliseconds(LocalClock::now() - start_time);
  }
  return compute_median(samples);
}

/// Returns the median run time of `hashring` with `arguments`. Its stdin is the file at
/// `stdin_path`, and its stdout is a pipe.
double measure_command_ms(const ScenarioRun& run, const std::vector<std::string>& arguments,
                          const std::string& stdin_path, std::size_t expected_line_count) {
  test::ProcessOptions process_options{
      .command = {"sh", "-c", R"("$@" <"$0" | wc -l)", stdin_path, test::hashring_command}};
  process_options.command.append_range(arguments);
  return measure_median_ms(run, [&] {
    const test::ProcessResult result = test::run_process(process_options);
    throw_unless(result.stderr_text.empty(), "hashring {} wrote to stderr: {}", arguments.front(),
                 result.stderr_text);
    const std::size_t line_count = std::stoul(result.stdout_text);
    throw_unless(line_count == expected_line_count, "hashring {} printed {} lines, expected {}",
                 arguments.front(), line_count, expected_line_count);
  });
}

std::vector<std::size_t> get_node_counts(const ScenarioRun& run) {
  return run.select_by_mode<std::vector<std::size_t>>({3, run.get_options().max_node_count}, {3});
}

void measure_print(ScenarioRun& run, const BenchStore& store, std::size_t node_count,
                   const std::string& case_name) {
  const RingState state =
      RingView({.store = store.get_url(), .ring = store.get_ring_name()}).read();
  throw_unless(state.nodes.size() == node_count && state.waiting.empty(),
               "the ring has {} nodes and {} waiting ranges, expected {} and 0", state.nodes.size(),
               state.waiting.size(), node_count);
  std::vector<std::string> arguments{"print", "--store", store.get_url(), "--ring",
                                     store.get_ring_name()};
  const std::size_t line_count = state.replicas.size() + node_count + 5;
  run.add_row({.label = "hashring print, " + case_name,
               .unit = "ms",
               .value = measure_command_ms(run, arguments, "/dev/null", line_count)});
  arguments.emplace_back("--json");
  run.add_row({.label = "hashring print --json, " + case_name,
               .unit = "ms",
               .value = measure_command_ms(run, arguments, "/dev/null", 1)});
}

void measure_http_endpoints(ScenarioRun& run, const BenchStore& store,
                            const std::string& case_name) {
  const std::uint16_t port = test::reserve_free_port();
  test::ProcessOptions process_options{.command = {test::hashring_command, "run", "--keys", "0..0",
                                                   "--weight", "0", "--http",
                                                   std::to_string(port)}};
  process_options.command.append_range(store.make_run_flags(run.get_options()));
  const test::Process node(process_options);
  throw_unless(test::poll_until([&] { return test::is_listening(port); }),
               "timed out waiting for the node to listen on port {}", port);
  for (const char* path : {"/healthz", "/metrics", "/", "/ring.json", "/owner.json?key=42"}) {
    run.add_row({.label = fmt::format("GET {}, {}", path, case_name),
                 .unit = "ms",
                 .value = measure_median_ms(run, [&] { fetch_http_body(port, path); })});
  }
}

}  // namespace

void measure_stdin(ScenarioRun& run) {
  const test::TempDirectory input_directory;
  const auto key_count = run.select_by_mode<std::size_t>(2'000'000, 200);
  for (const KeyFormat format : key_formats) {
    input_directory.write_file(get_format_name(format),
                               fmt::to_string(fmt::join(make_keys(format, key_count), "\n")));
  }
  const auto measure_throughput = [&](const std::string& case_name,
                                      const std::vector<std::string>& arguments) {
    run.log_progress(case_name);
    for (const KeyFormat format : key_formats) {
      const double milliseconds =
          measure_command_ms(run, arguments, input_directory / get_format_name(format), key_count);
      run.add_row({.label = fmt::format("hashring {}, {}", case_name, get_format_name(format)),
                   .unit = "M keys/s",
                   .value = static_cast<double>(key_count) / milliseconds / 1e3,
                   .target = make_min_target(5),
                   .is_higher_better = true});
    }
  };
  const BenchOptions& options = run.get_options();
  measure_throughput("point", {"point", "--hasher", options.hasher});
  for (const std::size_t node_count : get_node_counts(run)) {
    const BenchStore store(options.stores.back());
    write_member_records(store, options, node_count);
    measure_throughput(fmt::format("owner, {} nodes", node_count),
                       {"owner", "--store", store.get_url(), "--ring", store.get_ring_name(),
                        "--hasher", options.hasher});
  }
}

void measure_reports(ScenarioRun& run) {
  for (const std::string& store_option : run.get_options().stores) {
    for (const std::size_t node_count : get_node_counts(run)) {
      const BenchStore store(store_option);
      const std::string case_name =
          fmt::format("{}, {} nodes", get_store_display_name(store_option), node_count);
      run.log_progress(case_name);
      write_member_records(store, run.get_options(), node_count);
      measure_print(run, store, node_count, case_name);
      measure_http_endpoints(run, store, case_name);
    }
  }
}

}  // namespace hashring::bench
