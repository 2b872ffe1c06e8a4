hashring_add_tests(base SOURCES cpus_test.cpp log_test.cpp)
