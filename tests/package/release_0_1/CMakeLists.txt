# The other sources in this directory are unchanged copies of the examples of release 0.1, and of
# the key source in its manual. They stand for users' code, so do not edit them.
# interface_names.txt lists the flags, metrics and JSON fields of that release's command.
cmake_minimum_required(VERSION 4.4)
project(release_0_1 LANGUAGES CXX)

find_package(hashring 0.1 REQUIRED)

add_executable(example example.cpp)
target_link_libraries(example PRIVATE hashring::hashring)
hashring_add_module(shards KIND keys SOURCES shards.cpp)
add_subdirectory(plugin)
