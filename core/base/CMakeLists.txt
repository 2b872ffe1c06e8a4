find_package(nlohmann_json REQUIRED)

# The public clock, log, histogram and CPU count.
hashring_add_library(hashring_base
  SOURCES clock.cpp cpus.cpp histogram.cpp log.cpp
  PUBLIC hashring_util
  PRIVATE nlohmann_json::nlohmann_json)
