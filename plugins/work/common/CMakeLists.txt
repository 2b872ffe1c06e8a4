hashring_add_library(hashring_work_common
  SOURCES line_output.cpp program_validation.cpp supervisor_client.cpp
  PUBLIC hashring_work_ipc hashring::hashring
  PRIVATE ${CMAKE_DL_LIBS})
