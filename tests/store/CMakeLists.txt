hashring_add_tests(store
  SOURCES contract_test.cpp local_store_test.cpp migration_test.cpp reference_test.cpp
    ${PROJECT_SOURCE_DIR}/backends/local/ring_file_codec.cpp)
target_include_directories(store_tests PRIVATE ${PROJECT_SOURCE_DIR}/backends/local)
add_dependencies(store_tests hashring_command)
