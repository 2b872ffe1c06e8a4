#pragma once

#include <span>
#include <string>

#include "harness/scenario_run.h"

namespace hashring::bench {

/// Returns the rows of all `runs` as one Markdown table with aligned columns.
std::string format_table(std::span<const ScenarioRun> runs);

/// Returns the rows of all `runs` as a JSON array of objects. A missing value is null.
std::string format_json(std::span<const ScenarioRun> runs);

}  // namespace hashring::bench
