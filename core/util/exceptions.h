#pragma once

#include <hashring/log.h>

#include <exception>
#include <string>
#include <string_view>

namespace hashring {

/// Returns the message of the current exception. Call it inside a `catch` block.
inline std::string get_exception_message() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception that does not derive from std::exception";
  }
}

/// Invokes user code. If `callback` throws, logs that `operation_name` failed and returns false.
template <typename Callback>
bool invoke_and_log_errors(const Logger& log, std::string_view operation_name, Callback callback) {
  try {
    callback();
    return true;
  } catch (...) {
    log.error(std::string(operation_name) + " failed: " + get_exception_message());
    return false;
  }
}

}  // namespace hashring
