# A standalone project that builds against an installed hashring:
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
#   hashring run --store local --keys 0..99 --module-path build --hasher fnv \
#     --work accounts --set work.port=7000
cmake_minimum_required(VERSION 4.4)
project(accounts LANGUAGES CXX)

find_package(hashring REQUIRED)

hashring_add_module(accounts KIND work SOURCES accounts_plugin.cpp)
hashring_add_module(fnv KIND hasher SOURCES fnv_hasher.cpp)
