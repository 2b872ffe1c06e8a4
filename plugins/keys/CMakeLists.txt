add_subdirectory(file)
add_subdirectory(range)
add_subdirectory(redis)
