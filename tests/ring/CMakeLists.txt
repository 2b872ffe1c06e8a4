hashring_add_tests(ring SOURCES ring_test.cpp workload_test.cpp)
