hashring_ship_module(keys redis SOURCES redis_source.cpp LIBRARIES hashring_redis)
