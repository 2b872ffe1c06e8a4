hashring_add_library(hashring_node
  SOURCES
    crash_detector.cpp
    hold_registry.cpp
    listener_dispatcher.cpp
    neighbour_monitor.cpp
    node_lifecycle.cpp
    node_queries.cpp
    options.cpp
    placement_worker.cpp
    session.cpp
    session_timer.cpp
    snapshot.cpp
    store_client.cpp
  PUBLIC hashring_protocol hashring_ring hashring_util
  PRIVATE hashring_loader)
target_compile_definitions(hashring_node PRIVATE
  HASHRING_DEFAULT_HASHER="${hashring_default_hasher}"
  HASHRING_DEFAULT_WEIGHTING="${hashring_default_weighting}")
