# Defines the library hashring::hashring, the program hashring::command, and hashring_add_module().
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/hashringTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/HashringModule.cmake)
