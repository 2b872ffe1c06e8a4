find_package(OpenSSL REQUIRED)

# Shared by the Redis store and the Redis key source. Its headers do not include Poco's, so the
# targets that link it can use a precompiled header.
hashring_add_library(hashring_redis_client NO_PCH
  SOURCES
    client.cpp
    cluster_locator.cpp
    connection.cpp
    connection_options.cpp
    primary_locator.cpp
    resolver.cpp
    resp.cpp
    script_digest.cpp
    sentinel_locator.cpp
    tls.cpp
    transport.cpp
    url.cpp
  PUBLIC hashring::hashring hashring_util
  PRIVATE OpenSSL::SSL hashring_poco_net Poco::NetSSL Poco::Redis)
