#pragma once

#include <array>
#include <string_view>

#include "harness/scenario_run.h"

namespace hashring::bench {

void measure_hashers(ScenarioRun& run);
void measure_calls(ScenarioRun& run);
void measure_balance(ScenarioRun& run);
void measure_handover(ScenarioRun& run);
void measure_takeover(ScenarioRun& run);
void measure_recovery(ScenarioRun& run);
void measure_stdin(ScenarioRun& run);
void measure_reports(ScenarioRun& run);
void measure_host_keys(ScenarioRun& run);
void measure_host_work(ScenarioRun& run);
void measure_fleet(ScenarioRun& run);

struct Scenario {
  std::string_view name;
  /// The description that --help prints.
  std::string_view summary;
  void (*measure)(ScenarioRun& run);
};

/// All scenarios, in execution order.
inline constexpr std::array scenarios{
    Scenario{"hashers", "Hashing keys, individually and in batches", measure_hashers},
    Scenario{"calls", "Latency of contains, owner and hold", measure_calls},
    Scenario{"balance", "Load distribution and movement, on simulated rings", measure_balance},
    Scenario{"handover", "Latency of joins and clean stops", measure_handover},
    Scenario{"takeover", "Time that keys have no owner after a crash", measure_takeover},
    Scenario{"recovery", "Time until keys can move after a restart of Redis", measure_recovery},
    Scenario{"stdin", "Throughput of hashring owner and point, with keys on stdin", measure_stdin},
    Scenario{"reports", "Latency of hashring print and the HTTP endpoints", measure_reports},
    Scenario{"host-keys", "A host with a million keys: startup and ring changes",
             measure_host_keys},
    Scenario{"host-work", "The pipe and exec plugins, and an idle host", measure_host_work},
    Scenario{"fleet", "Many nodes on one Redis server: idle load, joins, churn and recovery",
             measure_fleet},
};

}  // namespace hashring::bench
