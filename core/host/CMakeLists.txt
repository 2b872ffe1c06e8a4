# Uses the node only through the public `Node` class.
hashring_add_library(hashring_host
  SOURCES
    host.cpp
    key_dispatcher.cpp
    key_list.cpp
    key_source_poller.cpp
    key_table.cpp
    watchdog.cpp
    work_queue.cpp
  PUBLIC hashring_util
  PRIVATE hashring_loader)
target_compile_definitions(hashring_host PRIVATE HASHRING_DEFAULT_WORK="${hashring_default_work}")
