#include <fmt/format.h>
#include <hashring/log.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <utility>

#include "util/signal_mask.h"
#include "util/text.h"
#include "util/timestamp.h"

namespace hashring {
namespace {

constexpr std::array<std::string_view, 4> level_names{"debug", "info", "warning", "error"};

std::string format_log_line(const LogRecord& record, LogFormat format) {
  const std::string time = format_timestamp(get_unix_time());
  const std::string_view level = level_names.at(std::to_underlying(record.level));
  if (format == LogFormat::json) {
    return fmt::format("{{\"time\":\"{}\",\"level\":\"{}\",\"message\":{}}}\n", time, level,
                       quote(record.message));
  }
  const bool needs_quoting = std::ranges::any_of(record.message, is_control_char);
  return fmt::format("{} {:7} {}\n", time, level,
                     needs_quoting ? quote(record.message) : record.message);
}

}  // namespace

std::string quote(std::string_view text) {
  // The fast path matters: work plugins quote every key that they start or stop.
  if (std::ranges::all_of(text,
                          [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
    return fmt::format("\"{}\"", text);
  }
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

LogHandler stderr_log(LogLevel min_level, LogFormat format) {
  return [=](const LogRecord& record) {
    if (record.level >= min_level) {
      // Each line is a single write, so that the output of another process cannot split it.
      const std::string line = format_log_line(record, format);
      const SigpipeGuard sigpipe_guard;  // A `RingView` logs on the application's thread.
      std::fwrite(line.data(), 1, line.size(), stderr);
      std::fflush(stderr);
    }
  };
}

void Logger::write(const LogRecord& record) const noexcept {
  try {
    if (handler_) {
      handler_(record);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): a failure of the log cannot be logged.
  }
}

}  // namespace hashring
