# Helpers for the library, the shipped modules and the programs. Each links a private copy.
hashring_add_library(hashring_util
  SOURCES executor.cpp private_directory.cpp thread.cpp
  PUBLIC hashring_headers Boost::headers)
