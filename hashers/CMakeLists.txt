add_subdirectory(crc32)
add_subdirectory(xxhash)
