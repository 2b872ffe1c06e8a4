add_subdirectory(hashring)

add_executable(hashring-example example/main.cpp)
hashring_configure(hashring-example)
target_link_libraries(hashring-example PRIVATE hashring::hashring)
add_dependencies(hashring-example hashring_modules)
