hashring_add_library(hashring_ring
  SOURCES node_name.cpp ring.cpp workload.cpp
  PUBLIC hashring_util)
