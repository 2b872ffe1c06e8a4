#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

namespace hashring {

/// Parses the whole of `text`. Returns nothing if it is not a number, or is out of range.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

/// Returns the part of `text` before the first `separator`, and removes both from `text`. Consumes
/// all of `text` if it has no `separator`.
inline std::string_view consume_until(std::string_view& text, char separator) {
  const std::string_view prefix = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), prefix.size() + 1));
  return prefix;
}

/// Matches ASCII letters, digits and `._-`, which are safe in stored records and in file names.
inline bool is_identifier_char(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
         c == '_' || c == '-';
}

/// Matches the ASCII control characters.
inline bool is_control_char(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7F; }

/// Removes leading and trailing spaces and tabs. It also removes no-break spaces, which pasted text
/// contains, and byte order marks, which concatenated files contain.
inline std::string_view trim_whitespace(std::string_view text) {
  const auto is_graphic = [](char c) { return c > ' ' && c <= '~'; };
  if (text.empty() || (is_graphic(text.front()) && is_graphic(text.back()))) [[likely]] {
    return text;
  }
  for (std::size_t previous_size = 0; previous_size != text.size();) {
    previous_size = text.size();
    for (const std::string_view whitespace : {" ", "\t", "\xC2\xA0", "\xEF\xBB\xBF"}) {
      text.remove_prefix(text.starts_with(whitespace) ? whitespace.size() : 0);
      text.remove_suffix(text.ends_with(whitespace) ? whitespace.size() : 0);
    }
  }
  return text;
}

}  // namespace hashring
