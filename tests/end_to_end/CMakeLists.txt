# This library skips hashring_configure, because it is preloaded into programs that are built
# without sanitizers.
add_library(shifted_clocks MODULE shifted_clocks.cpp)
target_compile_features(shifted_clocks PRIVATE cxx_std_23)

add_executable(self_suspending_node self_suspending_node.cpp)
hashring_configure(self_suspending_node)
target_link_libraries(self_suspending_node PRIVATE hashring_test_support)
set_target_properties(self_suspending_node PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

hashring_add_tests(end_to_end
  SOURCES chaos_test.cpp clock_test.cpp fleet_test.cpp max_keys_test.cpp)
add_dependencies(end_to_end_tests hashring_command shifted_clocks self_suspending_node)
