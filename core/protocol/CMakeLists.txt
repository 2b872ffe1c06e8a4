# This library uses no I/O, clock or thread, so that the simulator can run it unchanged.
hashring_add_library(hashring_protocol
  SOURCES
    claim_tracker.cpp
    epoch_recovery.cpp
    expiry_tracker.cpp
    history_check.cpp
    layout_builder.cpp
    membership.cpp
    membership_cache.cpp
    node_protocol.cpp
    node_protocol_replies.cpp
    node_protocol_requests.cpp
    placement_job.cpp
    placement_scheduler.cpp
    record_codec.cpp
    request_scheduler.cpp
    transactions.cpp
  PUBLIC hashring_ring hashring_util)
