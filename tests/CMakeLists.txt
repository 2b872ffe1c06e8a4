find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_subdirectory(test_support)

# A release build compiles tests with -O0, because optimizing one takes longer than running it.
hashring_add_pch(hashring_test_pch <gmock/gmock.h> <rapidcheck.h>)
target_compile_options(hashring_test_pch PRIVATE $<$<CONFIG:Release>:-O0>)
target_link_libraries(hashring_test_pch PRIVATE GTest::gmock rapidcheck Threads::Threads)

# hashring_add_tests(<name> [NO_PCH] SOURCES <file>... [LIBRARIES <target>...])
#
# Builds tests/<name>_tests. CTest runs each test in a separate process, with the label <name>.
# LIBRARIES may name a part of core, to test its private classes. The executable then has its own
# copy of that part, so tests of the public API belong in another executable.
function(hashring_add_tests name)
  cmake_parse_arguments(PARSE_ARGN arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_tests ${arg_SOURCES})
  hashring_configure(${name}_tests PCH hashring_test_pch ${arg_UNPARSED_ARGUMENTS})
  target_compile_options(${name}_tests PRIVATE $<$<CONFIG:Release>:-O0>)
  # RapidCheck's templates use std::aligned_storage, which Clang reports even in a system header.
  target_compile_options(${name}_tests PRIVATE
    $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
  target_link_libraries(${name}_tests PRIVATE
    hashring_test_support ${arg_LIBRARIES} GTest::gmock_main rapidcheck)
  set_target_properties(${name}_tests PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(${name}_tests hashring_modules)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES LABELS ${name} TIMEOUT 300)
endfunction()

# These tests start no thread and no process, so ThreadSanitizer has nothing to check in them.
if(NOT HASHRING_SANITIZE STREQUAL "thread")
  add_subdirectory(ring)
  add_subdirectory(protocol)
  add_subdirectory(simulation)
  add_subdirectory(weighting)
endif()
add_subdirectory(util)
add_subdirectory(base)
add_subdirectory(modules)
add_subdirectory(store)
add_subdirectory(node)
add_subdirectory(observer)
add_subdirectory(host)
add_subdirectory(redis)
add_subdirectory(command)
add_subdirectory(end_to_end)
add_subdirectory(package)
