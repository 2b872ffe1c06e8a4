#pragma once

#include <fmt/format.h>
#include <hashring/types.h>

#include <array>
#include <ctime>
#include <string>

namespace hashring {

/// Returns the wall clock's time since the Unix epoch.
inline Duration get_unix_time() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now().time_since_epoch());
}

/// Formats `unix_time` in UTC, truncated to milliseconds, as in 2001-09-09T01:46:40.000Z.
inline std::string format_timestamp(Duration unix_time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(unix_time);
  const std::time_t calendar_time = seconds.count();
  std::tm fields{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T", ::gmtime_r(&calendar_time, &fields));
  return fmt::format("{}.{:03}Z", text.data(), (unix_time - seconds).count() / 1000);
}

}  // namespace hashring
