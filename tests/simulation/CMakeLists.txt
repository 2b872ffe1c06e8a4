add_executable(hashring-simulate
  main.cpp network.cpp node_faults.cpp nodes.cpp simulator.cpp store_faults.cpp)
hashring_configure(hashring-simulate)
target_link_libraries(hashring-simulate PRIVATE hashring::hashring hashring_protocol)
add_dependencies(hashring-simulate hashring_modules)

# An optimised build is about 20 times faster, so it runs more seeds.
add_test(NAME Simulation.ChurnPolicy
  COMMAND hashring-simulate 1 $<IF:$<CONFIG:Debug>,100,4000>)
add_test(NAME Simulation.BalancedPolicy
  COMMAND hashring-simulate 1 $<IF:$<CONFIG:Debug>,10,500> balanced)
set_tests_properties(Simulation.ChurnPolicy Simulation.BalancedPolicy
  PROPERTIES LABELS simulation)
