hashring_add_tests(host_unit
  SOURCES key_dispatcher_test.cpp watchdog_test.cpp
  LIBRARIES hashring_host)

hashring_add_tests(host SOURCES
  account_fleet_test.cpp
  account_server.cpp
  exec_plugin_test.cpp
  host_test.cpp
  key_source_test.cpp
  output_plugins_test.cpp
  pipe_plugin_test.cpp
  signal_mask_test.cpp
  supervisor_test.cpp)
target_compile_definitions(host_tests PRIVATE
  HASHRING_CMAKE="${CMAKE_COMMAND}"
  HASHRING_CXX="${CMAKE_CXX_COMPILER}"
  HASHRING_GENERATOR="${CMAKE_GENERATOR}")

# The example modules are also built here, so that warnings and sanitizers cover them.
set(example_dir ${PROJECT_SOURCE_DIR}/examples/plugin)
hashring_add_module(example_accounts KIND work NAME accounts
  SOURCES ${example_dir}/accounts_plugin.cpp)
hashring_add_module(example_fnv KIND hasher NAME fnv SOURCES ${example_dir}/fnv_hasher.cpp)
hashring_add_module(test_faulty KIND work NAME faulty SOURCES faulty_plugin.cpp)
foreach(module example_accounts example_fnv test_faulty)
  hashring_configure(${module})
  set_target_properties(${module} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

add_dependencies(host_unit_tests hashring_command test_faulty)
add_dependencies(host_tests hashring_command example_accounts example_fnv)
