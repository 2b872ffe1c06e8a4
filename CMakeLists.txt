cmake_minimum_required(VERSION 4.4)
project(hashring VERSION 0.2.0 LANGUAGES CXX
  DESCRIPTION "Splits long-running work across processes with a consistent hash ring")

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "hashring needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is "
    "${CMAKE_CXX_COMPILER_VERSION}: set CXX to another compiler, and configure a new build directory")
endif()
# No source imports a C++ module. Scanning for imports is slow, and disables unity builds.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

option(HASHRING_APPS "Build the command and the example" ${PROJECT_IS_TOP_LEVEL})
option(HASHRING_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(HASHRING_BENCH "Build the benchmarks" ${HASHRING_TESTS})
set(HASHRING_SANITIZE "" CACHE STRING "Sanitizers to build with, as in address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

# The modules that are used by default. The library depends on none of them.
set(hashring_default_hasher xxhash)
set(hashring_default_weighting balanced)
set(hashring_default_work log)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(Poco REQUIRED COMPONENTS Foundation JSON Net NetSSL Redis)

include(GNUInstallDirs)
include(cmake/HashringModule.cmake)
include(cmake/Targets.cmake)

# Poco 1.11 calls its own `format` unqualified, which is ambiguous once `std::format` is declared.
# So the header with those calls comes before all others, and without _DEBUG, which would have it
# include <iostream> and thereby <format>. A target that links this must pass NO_PCH.
add_library(hashring_poco_net INTERFACE)
target_link_libraries(hashring_poco_net INTERFACE Poco::Net)
target_compile_options(hashring_poco_net INTERFACE -U_DEBUG "SHELL:-include Poco/Format.h")

add_subdirectory(core)
add_subdirectory(hashers)
add_subdirectory(backends/local)
add_subdirectory(backends/redis)
add_subdirectory(plugins/weighting)
add_subdirectory(plugins/keys)
add_subdirectory(plugins/work)

# A program of the enclosing project needs the modules as soon as it links the library. Our own
# targets are excluded, because a module would then depend on itself.
add_library(hashring_needs_modules INTERFACE)
add_dependencies(hashring_needs_modules hashring_modules)
target_link_libraries(hashring INTERFACE
  $<BUILD_INTERFACE:$<$<NOT:$<BOOL:$<TARGET_PROPERTY:HASHRING_INTERNAL_TARGET>>>:hashring_needs_modules>>)

if(HASHRING_APPS OR HASHRING_TESTS OR HASHRING_BENCH)
  add_subdirectory(apps)
endif()
include(cmake/Install.cmake)

if(HASHRING_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HASHRING_BENCH)
  add_subdirectory(bench)
endif()
