hashring_add_tests(modules
  SOURCES hasher_test.cpp module_context_test.cpp modules_test.cpp settings_test.cpp
  LIBRARIES PkgConfig::xxhash)

# Builds tests/test_modules/hasher-<name>.so, for modules_tests to load.
function(hashring_add_test_hasher name source)
  hashring_add_module(hashring_test_${name} KIND hasher NAME ${name} SOURCES ${source})
  hashring_configure(hashring_test_${name})
  set_target_properties(hashring_test_${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/test_modules)
  add_dependencies(modules_tests hashring_test_${name})
endfunction()

hashring_add_test_hasher(context_logging context_logging_module.cpp)
hashring_add_test_hasher(no_entry faulty_module.cpp)
hashring_add_test_hasher(other_abi faulty_module.cpp)
target_compile_definitions(hashring_test_other_abi PRIVATE WITH_ENTRY)
