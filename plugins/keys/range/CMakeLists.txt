hashring_ship_module(keys range SOURCES range_source.cpp)
