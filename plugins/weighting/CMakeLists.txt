add_subdirectory(balanced)
add_subdirectory(random)
