# The supervisor is forked once for each child, so it links as little as it can.
add_library(hashring_work_wire STATIC supervisor/spawn.cpp supervisor/wire.cpp)
target_include_directories(hashring_work_wire PUBLIC
  ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core/include)

add_executable(hashring_work_supervisor
  supervisor/descendants.cpp
  supervisor/keeper.cpp
  supervisor/main.cpp
  ${PROJECT_SOURCE_DIR}/core/support/clock.cpp)
target_link_libraries(hashring_work_supervisor PRIVATE hashring_work_wire)

add_library(hashring_work_common STATIC common/children.cpp common/lines.cpp)
target_link_libraries(hashring_work_common
  PUBLIC hashring_work_wire
  PRIVATE hashring::hashring fmt::fmt ${CMAKE_DL_LIBS})

foreach(target hashring_work_wire hashring_work_supervisor hashring_work_common)
  hashring_configure(${target})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden)
endforeach()

# exec and pipe look for it beside themselves.
set_target_properties(hashring_work_supervisor PROPERTIES
  OUTPUT_NAME work-supervisor
  RUNTIME_OUTPUT_DIRECTORY ${hashring_module_dir})
install(TARGETS hashring_work_supervisor RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR}/hashring)

hashring_ship_module(work log SOURCES log/log_plugin.cpp LIBRARIES hashring_work_common)
hashring_ship_module(work events SOURCES events/events_plugin.cpp LIBRARIES hashring_work_common)
hashring_ship_module(work exec SOURCES exec/exec_plugin.cpp LIBRARIES hashring_work_common)
hashring_ship_module(work pipe
  SOURCES pipe/pipe_plugin.cpp pipe/worker.cpp
  LIBRARIES hashring_work_common)
add_dependencies(hashring_work_exec hashring_work_supervisor)
add_dependencies(hashring_work_pipe hashring_work_supervisor)
