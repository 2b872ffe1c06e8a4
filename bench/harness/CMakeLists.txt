find_package(benchmark REQUIRED)

add_subdirectory(http_client)

# What the scenarios and the baselines share: options, timing, stores, processes and reports.
hashring_add_library(hashring_bench_harness
  SOURCES
    bench_store.cpp
    host_process.cpp
    keys.cpp
    redis_usage.cpp
    report.cpp
    result_row.cpp
    statistics.cpp
    timing.cpp
  PUBLIC hashring_protocol hashring_redis_client hashring_test_support
  PRIVATE benchmark::benchmark)
