hashring_add_tests(node SOURCES handover_test.cpp lifecycle_test.cpp outage_test.cpp)
hashring_add_tests(node_unit
  SOURCES crash_detector_test.cpp deadline_test.cpp ownership_test.cpp
  LIBRARIES hashring_node)

# A separate executable, because these tests replace operator new and pthread_create.
hashring_add_tests(node_resources
  SOURCES allocation_test.cpp thread_creation_test.cpp
  LIBRARIES ${CMAKE_DL_LIBS})
