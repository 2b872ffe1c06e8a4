# `RingView`, which reads a ring without joining it.
hashring_add_library(hashring_observer
  SOURCES
    change_notifier.cpp
    event_builder.cpp
    member_selection.cpp
    ring_state_builder.cpp
    ring_view.cpp
  PUBLIC hashring_protocol hashring_ring hashring_util
  PRIVATE hashring_loader)
