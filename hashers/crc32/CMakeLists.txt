find_package(ZLIB REQUIRED)

hashring_ship_module(hasher crc32 SOURCES crc32_hasher.cpp LIBRARIES ZLIB::ZLIB)
