#pragma once

#include <string>
#include <vector>

#include "harness/scenario_run.h"

namespace hashring::bench {

inline constexpr const char* python_peer_name = "redis-hashring";

/// Runs python_peer.py with `arguments`, and returns the samples that it prints. Returns an empty
/// vector if the redis_hashring package cannot be imported. Throws `Error` if the script fails.
std::vector<double> run_python_peer(const ScenarioRun& run, std::vector<std::string> arguments,
                                    std::string stdin_text = {});

}  // namespace hashring::bench
