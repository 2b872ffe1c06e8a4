pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

file(READ status_page.html status_page_html)
configure_file(status_page.h.in status_page.h @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS status_page.html)

# The server of `hashring run --http`. Only http_server.cpp uses Poco.
hashring_add_library(hashring_command_http NO_PCH
  SOURCES http_address.cpp http_server.cpp metrics.cpp probes.cpp status_routes.cpp
  PUBLIC hashring::hashring
  PRIVATE PkgConfig::prometheus hashring_command_io hashring_poco_net hashring_util)
target_include_directories(hashring_command_http PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
