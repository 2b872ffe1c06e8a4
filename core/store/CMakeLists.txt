hashring_add_library(hashring_store
  SOURCES store_codec.cpp store_state.cpp
  PUBLIC hashring_util)
