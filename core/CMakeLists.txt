find_package(Boost 1.74 REQUIRED)

# The public headers, for the parts of the library itself.
add_library(hashring_headers INTERFACE)
target_include_directories(hashring_headers INTERFACE include)

# Each directory is a static library, and may include only the directories that it links.
add_subdirectory(util)
add_subdirectory(base)
add_subdirectory(ring)
add_subdirectory(modules)
add_subdirectory(store)
add_subdirectory(protocol)
add_subdirectory(node)
add_subdirectory(observer)
add_subdirectory(host)

add_library(hashring SHARED)
foreach(part base ring loader store protocol node observer host)
  target_sources(hashring PRIVATE $<TARGET_OBJECTS:hashring_${part}>)
endforeach()
add_library(hashring::hashring ALIAS hashring)

hashring_configure(hashring NO_PCH)
target_compile_features(hashring PUBLIC cxx_std_23)
target_include_directories(hashring PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(hashring PUBLIC Threads::Threads PRIVATE hashring_util ${CMAKE_DL_LIBS})
target_link_options(hashring PRIVATE
  LINKER:--no-undefined
  LINKER:-Bsymbolic-functions
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(hashring PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  INSTALL_RPATH "$ORIGIN/hashring/runtime")
