#pragma once

#include <hashring/export.h>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

namespace hashring {

enum class LogLevel : std::uint8_t { debug, info, warning, error };
enum class LogFormat : std::uint8_t { text, json };

struct LogRecord {
  LogLevel level = LogLevel::info;
  std::string message;
};

/// Receives log records, on any thread. An exception that it throws is ignored.
using LogHandler = std::function<void(const LogRecord&)>;

/// Returns a handler that writes each record of `min_level` or higher to stderr, as one line.
HASHRING_EXPORT LogHandler stderr_log(LogLevel min_level = LogLevel::warning,
                                      LogFormat format = LogFormat::text);

/// Returns `text` as a JSON string, with its quotes. Use it to put untrusted text in a message.
HASHRING_EXPORT std::string quote(std::string_view text);

/// A copyable wrapper of a `LogHandler`. Without a handler it discards every record.
class HASHRING_EXPORT Logger {
 public:
  Logger() = default;
  explicit Logger(LogHandler handler) : handler_(std::move(handler)) {}

  void write(const LogRecord& record) const noexcept;
  void debug(std::string message) const noexcept { write({LogLevel::debug, std::move(message)}); }
  void info(std::string message) const noexcept { write({LogLevel::info, std::move(message)}); }
  void warning(std::string message) const noexcept {
    write({LogLevel::warning, std::move(message)});
  }
  void error(std::string message) const noexcept { write({LogLevel::error, std::move(message)}); }

 private:
  LogHandler handler_;
};

}  // namespace hashring
