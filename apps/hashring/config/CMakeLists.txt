find_package(CLI11 REQUIRED)
pkg_check_modules(tomlplusplus REQUIRED IMPORTED_TARGET tomlplusplus)

# Turns flags, environment variables and the configuration file into the library's options.
hashring_add_library(hashring_command_config NO_PCH
  SOURCES command_line.cpp config_file.cpp invocation.cpp options.cpp
  PUBLIC hashring::hashring
  PRIVATE CLI11::CLI11 PkgConfig::tomlplusplus hashring_util)

# This code runs once, and optimizing CLI11 and toml++ would take longer than building the rest of
# the program. The precompiled header is not valid at another optimization level.
target_compile_options(hashring_command_config PRIVATE -O0)
