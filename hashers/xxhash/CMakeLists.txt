pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

hashring_ship_module(hasher xxhash
  SOURCES xxh32_simd.cpp xxhash_hasher.cpp
  LIBRARIES PkgConfig::xxhash)
