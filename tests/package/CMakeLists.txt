# These tests load or link the library in programs without a sanitizer.
if(HASHRING_SANITIZE)
  return()
endif()

# hashring_add_package_test(<name> <command>...)
#
# The command also gets the source directory and the build directory as arguments.
function(hashring_add_package_test name)
  add_test(NAME ${name} COMMAND ${ARGN} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    LABELS package TIMEOUT 900 ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
endfunction()

hashring_add_package_test(docs.samples python3 check_samples.py)
hashring_add_package_test(package.library python3 library_test.py)
hashring_add_package_test(package.release_0_1 python3 release_0_1_test.py)
foreach(method install fetch cpack)
  hashring_add_package_test(package.${method} ./package_test.sh ${method})
endforeach()
# It compiles on every core, so it starts first and counts as two tests.
set_tests_properties(package.fetch PROPERTIES COST 1000 PROCESSORS 2)
