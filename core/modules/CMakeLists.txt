hashring_add_library(hashring_loader
  SOURCES module_loader.cpp settings.cpp
  PUBLIC hashring_util)
target_compile_definitions(hashring_loader PRIVATE BOOST_DLL_USE_STD_FS)
