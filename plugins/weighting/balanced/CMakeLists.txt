hashring_ship_module(weighting balanced
  SOURCES
    balanced_policy.cpp
    candidate_placement.cpp
    cluster_load.cpp
    cost_index.cpp
    give_ranges.cpp
    load_report.cpp
    plan_state.cpp
    planner.cpp
    rebalance_rank.cpp
    take_ranges.cpp)
