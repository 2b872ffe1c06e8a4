# The standard streams, the output formats and the stop signals.
hashring_add_library(hashring_command_io
  SOURCES key_input.cpp output.cpp ring_json.cpp ring_text.cpp stop_signals.cpp
  PUBLIC hashring::hashring
  PRIVATE hashring_util)
