# hashring_add_module(<target> KIND <store|hasher|weighting|keys|work> [NAME <name>] SOURCES <file>...)
#
# Builds <kind>-<name>.so, which hashring finds by <name> in a module directory, or by its path.
# NAME defaults to <target>.
function(hashring_add_module target)
  cmake_parse_arguments(PARSE_ARGN arg "" "KIND;NAME" "SOURCES")
  if(NOT arg_KIND MATCHES "^(store|hasher|weighting|keys|work)$")
    message(FATAL_ERROR
      "hashring_add_module(${target}): KIND must be store, hasher, weighting, keys or work")
  endif()
  if(NOT arg_NAME)
    set(arg_NAME ${target})
  endif()
  add_library(${target} MODULE ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE hashring::hashring)
  target_link_options(${target} PRIVATE LINKER:--no-undefined)
  set_target_properties(${target} PROPERTIES
    PREFIX ""
    OUTPUT_NAME ${arg_KIND}-${arg_NAME}
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
endfunction()
