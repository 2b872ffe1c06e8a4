hashring_add_tests(redis
  SOURCES
    acl_test.cpp
    cluster_test.cpp
    connection_test.cpp
    decoder_test.cpp
    failover_test.cpp
    fault_test.cpp
    key_source_test.cpp
    legacy_test.cpp
    sentinel_test.cpp
    sigpipe_test.cpp
    tls_test.cpp
  LIBRARIES hashring_redis)
