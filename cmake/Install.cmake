# The installed prefix, its CMake package, and CPack's packages. Every path in the prefix is
# relative, so it is relocatable. Modules install themselves: see hashring_ship_module.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hashring)

# A compiler from outside the distribution needs a newer runtime than any package provides, so the
# prefix includes a copy. The library, the modules and the programs each have an RPATH to it.
function(hashring_install_runtime destination)
  foreach(name libstdc++.so.6 libgcc_s.so.1)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${name}
      OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    file(REAL_PATH ${path} path)
    if(EXISTS ${path} AND NOT path MATCHES "^(/usr)?/lib")
      set(copy ${PROJECT_BINARY_DIR}/runtime/${name})
      file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/runtime)
      execute_process(COMMAND ${CMAKE_STRIP} -o ${copy} ${path} COMMAND_ERROR_IS_FATAL ANY)
      install(FILES ${copy} DESTINATION ${destination})
    endif()
  endforeach()
endfunction()

hashring_install_runtime(${CMAKE_INSTALL_LIBDIR}/hashring/runtime)

if(TARGET hashring_command)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(hashring_command PROPERTIES
    INSTALL_RPATH "$ORIGIN/${bin_to_lib};$ORIGIN/${bin_to_lib}/hashring/runtime")
  install(TARGETS hashring_command EXPORT hashring)
  install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)
  install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
endif()

install(TARGETS hashring EXPORT hashring)
install(EXPORT hashring NAMESPACE hashring:: FILE hashringTargets.cmake DESTINATION ${package_dir})
install(DIRECTORY core/include/ TYPE INCLUDE)

write_basic_package_version_file(hashringConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  cmake/hashringConfig.cmake
  cmake/HashringModule.cmake
  ${PROJECT_BINARY_DIR}/hashringConfigVersion.cmake
  DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_CONTACT "The hashring project" CACHE STRING "The packages' maintainer")
  set(CPACK_PACKAGE_DESCRIPTION
    "The command, the library with its headers and CMake package, and the modules.")
  set(CPACK_PACKAGE_FILE_NAME hashring-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION net)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_SOURCE_IGNORE_FILES /build/ "/[.]git/")
  include(CPack)
endif()
