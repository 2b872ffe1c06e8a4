#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>
#include <hashring/settings.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "util/text.h"

namespace hashring {
namespace {

std::string prepend_origin(const std::string& origin, const std::string& message) {
  return origin.empty() ? message : origin + ": " + message;
}

std::optional<double> parse_microseconds(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 4> units{
      {{"ms", 1e3}, {"s", 1e6}, {"m", 60e6}, {"h", 3600e6}}};
  for (const auto& [unit, microseconds_per_unit] : units) {
    if (text.ends_with(unit)) {
      text.remove_suffix(unit.size());
      const auto count = parse_number<double>(text.substr(0, text.find_last_not_of(' ') + 1));
      return count ? std::optional(*count * microseconds_per_unit) : std::nullopt;
    }
  }
  return text == "0" ? std::optional(0.0) : std::nullopt;
}

template <typename Number>
bool is_in_range(const std::optional<Number>& value, Number min_value, Number max_value) {
  return value && *value >= min_value && *value <= max_value;
}

}  // namespace

Settings::Settings(std::initializer_list<std::pair<std::string, std::string>> values) {
  for (const auto& [name, value] : values) {
    set(name, value);
  }
}

void Settings::set(std::string name, std::string value, std::string origin) {
  entries_.insert_or_assign(std::move(name), Entry{std::move(value), std::move(origin)});
}

void Settings::allow_only(std::initializer_list<std::string_view> known_names) const {
  for (const auto& [name, entry] : entries_) {
    if (!std::ranges::contains(known_names, name)) {
      const std::string hint = known_names.size() == 0
                                   ? "the module has no settings"
                                   : fmt::format("known: {}", fmt::join(known_names, ", "));
      throw ConfigError(
          prepend_origin(entry.origin, fmt::format("unknown setting {} ({})", quote(name), hint)));
    }
  }
}

std::optional<std::string> Settings::text(std::string_view name) const {
  const auto position = entries_.find(name);
  return position == entries_.end() ? std::nullopt : std::optional(position->second.value);
}

std::optional<bool> Settings::flag(std::string_view name) const {
  const auto value = text(name);
  if (value && value != "true" && value != "false") {
    reject(name, "true or false");
  }
  return value ? std::optional(value == "true") : std::nullopt;
}

std::optional<std::int64_t> Settings::integer(std::string_view name, std::int64_t min_value,
                                              std::int64_t max_value) const {
  const auto value = text(name);
  const auto parsed_value = value ? parse_number<std::int64_t>(*value) : std::nullopt;
  if (value && !is_in_range(parsed_value, min_value, max_value)) {
    reject(name, fmt::format("an integer from {} to {}", min_value, max_value));
  }
  return parsed_value;
}

std::optional<double> Settings::number(std::string_view name, double min_value,
                                       double max_value) const {
  const auto value = text(name);
  const auto parsed_value = value ? parse_number<double>(*value) : std::nullopt;
  if (value && !is_in_range(parsed_value, min_value, max_value)) {
    reject(name, fmt::format("a number from {} to {}", min_value, max_value));
  }
  return parsed_value;
}

std::optional<Duration> Settings::duration(std::string_view name, Duration min_value,
                                           Duration max_value) const {
  const auto value = text(name);
  if (!value) {
    return std::nullopt;
  }
  const auto parsed_value = parse_microseconds(*value);
  if (!parsed_value || !is_in_range(parsed_value, static_cast<double>(min_value.count()),
                                    static_cast<double>(max_value.count()))) {
    reject(name,
           fmt::format("from {} to {}, with its unit", to_text(min_value), to_text(max_value)));
  }
  return Duration(std::llround(*parsed_value));
}

void Settings::reject(std::string_view name, std::string_view expected) const {
  const auto position = entries_.find(name);
  if (position == entries_.end()) {
    throw ConfigError(fmt::format("{} is not set: it must be {}", name, expected));
  }
  const Entry& entry = position->second;
  throw ConfigError(prepend_origin(
      entry.origin, fmt::format("{} must be {}, not {}", name, expected, quote(entry.value))));
}

std::string to_text(Duration duration) {
  const double milliseconds = static_cast<double>(duration.count()) / 1e3;
  if (milliseconds != 0 && std::abs(milliseconds) < 1000) {
    return fmt::format("{:g}ms", std::round(milliseconds * 10) / 10);
  }
  return fmt::format("{:g}s", std::round(milliseconds / 10) / 100);
}

}  // namespace hashring
