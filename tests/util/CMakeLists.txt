hashring_add_tests(util SOURCES util_test.cpp LIBRARIES hashring_util)
