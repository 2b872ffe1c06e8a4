#pragma once

#include <string>

namespace hashring::test {

/// Returns the value at `path`, such as `nodes[0].id`, as text. Returns "null" for a null or
/// missing value. Throws if `json` is invalid.
std::string query_json(const std::string& json, const std::string& path);

}  // namespace hashring::test
