hashring_add_tests(protocol
  SOURCES membership_cache_test.cpp node_protocol_test.cpp record_codec_test.cpp recovery_test.cpp)
