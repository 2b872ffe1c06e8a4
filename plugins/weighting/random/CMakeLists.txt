hashring_ship_module(weighting random SOURCES random_policy.cpp)
