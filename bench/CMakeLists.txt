if(NOT TARGET hashring_test_support)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/test_support test_support)
endif()
find_package(CLI11 REQUIRED)

add_subdirectory(harness)
add_subdirectory(baselines)
add_subdirectory(scenarios)

# The linker keeps the first definition of each inline function. The objects of the measured code
# are listed before main.cpp, so that they never call one of its unoptimized definitions.
add_executable(hashring-bench
  $<TARGET_OBJECTS:hashring_bench_scenarios>
  $<TARGET_OBJECTS:hashring_bench_baselines>
  $<TARGET_OBJECTS:hashring_bench_harness>
  main.cpp)
hashring_configure(hashring-bench NO_PCH)
# Optimizing the command-line parser would only add compile time.
target_compile_options(hashring-bench PRIVATE -O0)
target_link_libraries(hashring-bench PRIVATE hashring_bench_scenarios CLI11::CLI11)
add_dependencies(hashring-bench hashring_command hashring_modules)

add_test(NAME bench.quick COMMAND hashring-bench --quick)
set_tests_properties(bench.quick PROPERTIES LABELS bench TIMEOUT 300)
