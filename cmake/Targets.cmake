# Functions that define this project's own targets. The build tree has the layout of an installed
# prefix: bin/, lib/ and lib/hashring/.

set(hashring_bin_dir ${PROJECT_BINARY_DIR}/bin)
set(hashring_lib_dir ${PROJECT_BINARY_DIR}/lib)
set(hashring_module_dir ${hashring_lib_dir}/hashring)

# A shared library needs the sanitizer's shared runtime, which only GCC links by default.
if(HASHRING_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-runtime-dir
    OUTPUT_VARIABLE runtime_dir OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(hashring_sanitizer_link_options -shared-libsan LINKER:-rpath,${runtime_dir})
endif()

# Builds every shipped module, and the programs that they run.
add_custom_target(hashring_modules)

# hashring_configure(<target> [PCH <pch-target>|NO_PCH])
#
# Applies the warnings, hidden visibility, sanitizers and a precompiled header, which defaults to
# hashring_pch. A precompiled header is valid only under the options that it was built with.
function(hashring_configure target)
  cmake_parse_arguments(PARSE_ARGN arg "NO_PCH" "PCH" "")
  target_compile_features(${target} PRIVATE cxx_std_23)
  # POSITION_INDEPENDENT_CODE would give executables -fPIE, which needs another precompiled header.
  target_compile_options(${target} PRIVATE
    -fPIC -fno-semantic-interposition
    -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wnon-virtual-dtor
    -Wno-missing-field-initializers)
  # Lets GCC use 1 GB before its garbage collector first runs, which saves a tenth of its time.
  target_compile_options(${target} PRIVATE
    $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=1048576>)
  target_link_options(${target} PRIVATE LINKER:--as-needed)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  set_target_properties(${target} PROPERTIES
    HASHRING_INTERNAL_TARGET ON
    CXX_EXTENSIONS OFF
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    RUNTIME_OUTPUT_DIRECTORY ${hashring_bin_dir}
    LIBRARY_OUTPUT_DIRECTORY ${hashring_lib_dir})
  if(HASHRING_SANITIZE)
    target_compile_options(${target} PRIVATE
      -fsanitize=${HASHRING_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PRIVATE
      -fsanitize=${HASHRING_SANITIZE} ${hashring_sanitizer_link_options})
  endif()
  if(NOT arg_PCH)
    set(arg_PCH hashring_pch)
  endif()
  if(NOT arg_NO_PCH AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${arg_PCH})
  endif()
endfunction()

# hashring_add_pch(<target> [<header>...])
#
# Precompiles precompiled_header.h and the given headers once, for the targets that name <target> in
# hashring_configure. Give only third-party headers: CMake marks precompiled ones as system headers,
# which hides them from the warnings and from clang-tidy.
function(hashring_add_pch target)
  file(CONFIGURE OUTPUT ${target}.cpp CONTENT "")
  add_library(${target} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp)
  hashring_configure(${target} NO_PCH)
  target_precompile_headers(${target} PRIVATE
    ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/precompiled_header.h ${ARGN})
endfunction()

hashring_add_pch(hashring_pch)

# hashring_add_library(<target> [PCH <pch-target>|NO_PCH] SOURCES <file>...
#                      [PUBLIC <target>...] [PRIVATE <target>...])
#
# Builds the current directory as a static library. Its headers are included as
# "<directory name>/<file>", and only by targets that link <target>: the include path holds a link
# to this directory, not its parent, so an include of a sibling directory does not compile.
function(hashring_add_library target)
  cmake_parse_arguments(PARSE_ARGN arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(${target} STATIC ${arg_SOURCES})
  hashring_configure(${target} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})

  set(include_root ${PROJECT_BINARY_DIR}/include/${target})
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME directory_name)
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${directory_name} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${include_root})
endfunction()

# hashring_ship_module(<kind> <name> [NO_PCH] SOURCES <file>... [LIBRARIES <target>...])
#
# Builds and installs a module of this project. It may include the public headers and core/util.
function(hashring_ship_module kind name)
  cmake_parse_arguments(PARSE_ARGN arg "" "" "SOURCES;LIBRARIES")
  set(target hashring_${kind}_${name})
  hashring_add_module(${target} KIND ${kind} NAME ${name} SOURCES ${arg_SOURCES})
  hashring_configure(${target} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${target} PRIVATE hashring_util ${arg_LIBRARIES})
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/module_exports.map)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${hashring_module_dir}
    INSTALL_RPATH "$ORIGIN/..;$ORIGIN/runtime")
  add_dependencies(hashring_modules ${target})
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/hashring)
endfunction()
