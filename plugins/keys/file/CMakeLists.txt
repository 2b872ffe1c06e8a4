hashring_ship_module(keys file SOURCES file_source.cpp key_file.cpp writer_detector.cpp)
