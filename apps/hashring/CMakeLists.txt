# Each directory is a static library. commands/ uses the other three, and http/ uses io/.
add_subdirectory(config)
add_subdirectory(io)
add_subdirectory(http)
add_subdirectory(commands)

add_executable(hashring_command main.cpp)
add_executable(hashring::command ALIAS hashring_command)
hashring_configure(hashring_command)
set_target_properties(hashring_command PROPERTIES OUTPUT_NAME hashring EXPORT_NAME command)
target_compile_definitions(hashring_command PRIVATE
  HASHRING_DESCRIPTION="${PROJECT_DESCRIPTION}"
  HASHRING_VERSION="${PROJECT_VERSION}")
# The linker keeps the first copy of each inline function, so the unoptimized config library must
# follow the libraries that loop over keys.
target_link_libraries(hashring_command PRIVATE
  hashring_command_subcommands hashring_command_io hashring_command_config)
add_dependencies(hashring_command hashring_modules)
