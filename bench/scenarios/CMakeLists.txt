# scenarios.h lists the scenarios. docs/performance.md describes them and reports their results.
hashring_add_library(hashring_bench_scenarios
  SOURCES
    balance.cpp
    calls.cpp
    fleet.cpp
    handover.cpp
    hashers.cpp
    host_keys.cpp
    host_work.cpp
    in_process_fleet.cpp
    ring_simulation.cpp
    subcommands.cpp
    takeover.cpp
  PUBLIC hashring_bench_harness
  PRIVATE hashring_bench_baselines hashring_bench_http_client)
