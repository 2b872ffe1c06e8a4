# Shared by the tests and the benchmarks, so its sources do not use GoogleTest.
hashring_add_library(hashring_test_support
  SOURCES
    fault_proxy.cpp
    fleet.cpp
    policy_ring.cpp
    process.cpp
    redis_server.cpp
    temp_directory.cpp
  PUBLIC hashring::hashring hashring_protocol)
target_compile_definitions(hashring_test_support PUBLIC
  HASHRING_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  HASHRING_BUILD_DIR="${PROJECT_BINARY_DIR}")
