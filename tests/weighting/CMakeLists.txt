hashring_add_tests(weighting SOURCES balanced_keys_test.cpp balanced_test.cpp random_test.cpp)
