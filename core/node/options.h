#pragma once

#include <hashring/node.h>

#include <memory>
#include <string>

#include "node/crash_detector.h"

namespace hashring {

/// Throws `ConfigError` for the first option that is missing or out of range.
void validate_options(const NodeOptions& options);

/// Returns `host:pid`. Characters of the host name that a record cannot contain become `-`.
std::string make_process_name(const NodeOptions& options);

/// Creates this node's crash detector. If the default lock directory is unusable, logs a warning
/// and returns null. Throws `Error` if a configured one is unusable.
std::unique_ptr<CrashDetector> make_crash_detector(const NodeOptions& options, const Logger& log);

}  // namespace hashring
