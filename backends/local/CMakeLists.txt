# It uses only Poco's SHA-1. Poco's compile definitions would invalidate the precompiled header.
hashring_ship_module(store local
  SOURCES local_store.cpp migration.cpp ring_file.cpp ring_file_codec.cpp versioned_directory.cpp
  LIBRARIES $<LINK_ONLY:Poco::Foundation>)
