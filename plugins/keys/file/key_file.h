#pragma once

#include <hashring/key_source.h>

#include <string_view>

namespace hashring {

/// Parses `content`, which has one key per line, each optionally followed by a tab and a cost.
/// Throws `ConfigError` if it is invalid. The message begins with `file_description`, followed by
/// the line number if the error is in one line.
KeyList parse_key_file(std::string_view content, std::string_view file_description);

}  // namespace hashring
