find_package(ZLIB REQUIRED)
pkg_check_modules(libmemcached REQUIRED IMPORTED_TARGET libmemcached)

# The peers: other implementations that the scenarios compare hashring with.
hashring_add_library(hashring_bench_baselines
  SOURCES legacy_replay.cpp lookup_peers.cpp python_peer.cpp
  PUBLIC hashring_bench_harness
  PRIVATE PkgConfig::libmemcached ZLIB::ZLIB)
# The compiler inlines less in a large translation unit, which would slow the peers' lookups.
set_source_files_properties(lookup_peers.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
