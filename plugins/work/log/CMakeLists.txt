hashring_ship_module(work log SOURCES log_plugin.cpp LIBRARIES hashring_work_common)
