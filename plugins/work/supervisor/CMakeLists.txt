# The code that the plugins share with the supervisor.
hashring_add_library(hashring_work_ipc SOURCES message.cpp spawn.cpp PUBLIC hashring_util)

# The supervisor forks once for each child, so it avoids large dependencies such as libhashring.
add_executable(hashring_work_supervisor child_monitor.cpp descendants.cpp main.cpp)
hashring_configure(hashring_work_supervisor)
target_link_libraries(hashring_work_supervisor PRIVATE hashring_work_ipc)

# The exec and pipe plugins look for the supervisor in their own directory.
set_target_properties(hashring_work_supervisor PROPERTIES
  OUTPUT_NAME work-supervisor
  RUNTIME_OUTPUT_DIRECTORY ${hashring_module_dir}
  INSTALL_RPATH "$ORIGIN/runtime")
install(TARGETS hashring_work_supervisor RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR}/hashring)
