#pragma once

#include <hashring/export.h>
#include <hashring/types.h>

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace hashring {

/// The settings of one module, by name. Each getter returns nothing if the setting is absent, and
/// throws a `ConfigError` that names the value's origin if it is invalid or out of range.
class HASHRING_EXPORT Settings {
 public:
  Settings() = default;
  Settings(std::initializer_list<std::pair<std::string, std::string>> values);

  /// `origin` appears in error messages, as in `ring.toml:7`.
  void set(std::string name, std::string value, std::string origin = {});

  /// Throws `ConfigError` if a setting is not in `known_names`. A module calls this first.
  void allow_only(std::initializer_list<std::string_view> known_names) const;

  std::optional<std::string> text(std::string_view name) const;
  std::optional<bool> flag(std::string_view name) const;
  std::optional<std::int64_t> integer(std::string_view name, std::int64_t min_value,
                                      std::int64_t max_value) const;
  std::optional<double> number(std::string_view name, double min_value, double max_value) const;
  /// Parses a number with a unit: `250ms`, `1.5s`, `2m`, `1h`.
  std::optional<Duration> duration(std::string_view name, Duration min_value,
                                   Duration max_value) const;

  /// Throws a `ConfigError` which says that the setting `name` must be `expected`.
  [[noreturn]] void reject(std::string_view name, std::string_view expected) const;

 private:
  struct Entry {
    std::string value;
    std::string origin;
  };
  std::map<std::string, Entry, std::less<>> entries_;
};

/// Formats `duration` in the syntax of settings: `250ms`, `1.5s`.
HASHRING_EXPORT std::string to_text(Duration duration);

}  // namespace hashring
