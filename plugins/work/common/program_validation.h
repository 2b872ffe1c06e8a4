#pragma once

#include <string>

namespace hashring {

/// Throws `ConfigError` if `program` is not an executable file, or is a script that the kernel
/// cannot start. `program` is looked up on PATH unless it contains a slash.
///
/// Without this check, a node with such a program would claim keys that it can never run.
void validate_program(const std::string& program);

}  // namespace hashring
