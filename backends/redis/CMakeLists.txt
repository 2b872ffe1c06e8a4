add_subdirectory(client)

# Sets <variable> to the concatenation of the named files in lua/.
function(hashring_concatenate_lua variable)
  set(script "")
  foreach(name ${ARGN})
    file(READ lua/${name}.lua content)
    string(APPEND script "${content}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS lua/${name}.lua)
  endforeach()
  set(${variable} "${script}" PARENT_SCOPE)
endfunction()
hashring_concatenate_lua(store_script common acl load_state mirror store)
hashring_concatenate_lua(migration_script common migrate)
configure_file(lua_source.h.in lua_source.h @ONLY)

# The parts of the store are a library, so that the tests can link them.
hashring_add_library(hashring_redis
  SOURCES legacy.cpp redis_keys.cpp script.cpp subscription.cpp
  PUBLIC hashring_redis_client)
target_include_directories(hashring_redis PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

hashring_ship_module(store redis SOURCES redis_store.cpp LIBRARIES hashring_redis)
