# A separate target, because code that includes Poco cannot use the precompiled header.
hashring_add_library(hashring_bench_http_client NO_PCH
  SOURCES http_client.cpp
  PRIVATE hashring::hashring hashring_poco_net)
