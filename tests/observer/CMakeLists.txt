hashring_add_tests(observer
  SOURCES event_builder_test.cpp ring_view_test.cpp
  LIBRARIES hashring_observer)
