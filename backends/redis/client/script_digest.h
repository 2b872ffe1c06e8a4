#pragma once

#include <string>

namespace hashring::redis {

/// Returns the hexadecimal SHA-1 digest of `source`, which identifies the script in EVALSHA.
std::string compute_script_digest(const std::string& source);

}  // namespace hashring::redis
