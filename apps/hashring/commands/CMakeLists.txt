# One source for each subcommand. `drain` and `weight` share weight_request.cpp.
hashring_add_library(hashring_command_subcommands
  SOURCES
    drain.cpp
    init.cpp
    modules.cpp
    owner.cpp
    point.cpp
    print.cpp
    run.cpp
    watch.cpp
    weight.cpp
    weight_request.cpp
  PUBLIC hashring_command_config
  PRIVATE hashring_command_http hashring_command_io)
target_compile_definitions(hashring_command_subcommands PRIVATE
  HASHRING_DEFAULT_HASHER="${hashring_default_hasher}")
