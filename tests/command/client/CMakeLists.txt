# The tests' HTTP client and JSON parser. They use Poco, which is incompatible with the precompiled
# header, so they are a separate library.
hashring_add_library(hashring_test_client NO_PCH
  SOURCES http_client.cpp json_query.cpp
  PRIVATE Poco::JSON hashring_poco_net)
target_compile_options(hashring_test_client PRIVATE -O0)
