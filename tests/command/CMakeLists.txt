add_subdirectory(client)

hashring_add_tests(command
  SOURCES
    command_fleet.cpp
    command_line_test.cpp
    command_runner.cpp
    demo_ring_test.cpp
    dev_test.cpp
    drain_test.cpp
    example_test.cpp
    http_server_test.cpp
    init_test.cpp
    owner_test.cpp
    point_test.cpp
    probes_test.cpp
    ring_text_test.cpp
    run_test.cpp
    settings_test.cpp
    status_page_test.cpp
    store_failure_test.cpp
    watch_test.cpp
    weight_test.cpp
  LIBRARIES hashring_command_http hashring_command_io hashring_test_client)
add_dependencies(command_tests hashring_command hashring-example)
