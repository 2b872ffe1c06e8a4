# An application's project. It finds an installed hashring, or fetches the one at HASHRING_URL.
cmake_minimum_required(VERSION 4.4)
project(consumer LANGUAGES CXX)

if(HASHRING_URL)
  include(FetchContent)
  FetchContent_Declare(hashring GIT_REPOSITORY ${HASHRING_URL} GIT_TAG main)
  FetchContent_MakeAvailable(hashring)
else()
  find_package(hashring 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE hashring::hashring)
