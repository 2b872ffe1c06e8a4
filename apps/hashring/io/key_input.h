#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace hashring::command {

/// The keys are valid only during the call.
using KeyBatchHandler = std::function<void(std::span<const std::string_view> keys)>;

/// Calls `on_batch` with `key_arguments` or, if that is empty, with the keys on stdin as they
/// arrive. Stdin is parsed as a key file: empty lines, surrounding whitespace and the cost column
/// are ignored. Throws `ConfigError` for a NUL byte or a line that is too long.
void for_each_key_batch(std::span<const std::string> key_arguments,
                        const KeyBatchHandler& on_batch);

}  // namespace hashring::command
