#pragma once

#include <fmt/format.h>
#include <hashring/errors.h>

#include <utility>

namespace hashring::bench {

/// Throws `Error` with the formatted message if `condition` is false.
template <typename... Arguments>
void throw_unless(bool condition, fmt::format_string<Arguments...> format,
                  Arguments&&... arguments) {
  if (!condition) {
    throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
  }
}

}  // namespace hashring::bench
