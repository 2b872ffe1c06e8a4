#include "key_file.h"

#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>

#include <algorithm>

#include "util/text.h"

namespace hashring {
namespace {

/// Returns the first line of `text`, and removes it and its terminator (LF, CRLF or CR) from
/// `text`.
std::string_view consume_line(std::string_view& text) {
  const std::string_view line(
      text.begin(), std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

/// Adds the key in `line` to `keys`. Returns whether the line has a cost.
bool parse_key_line(KeyList& keys, std::string_view line) {
  const std::string_view key = trim_whitespace(consume_until(line, '\t'));
  if (line.empty()) {
    keys.add(key);
    return false;
  }
  const std::string_view cost_text = trim_whitespace(line);
  const auto cost = parse_number<double>(cost_text);
  if (!cost) {
    throw ConfigError(
        fmt::format("the value after the tab must be the key's cost, such as 2.5, not {}",
                    quote(cost_text.substr(0, 64))));
  }
  keys.add(key, *cost);
  return true;
}

}  // namespace

KeyList parse_key_file(std::string_view content, std::string_view file_description) {
  if (content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF") ||
      content.substr(0, 2).contains('\0')) {
    throw ConfigError(fmt::format("{} is UTF-16 or not text: save it as UTF-8", file_description));
  }
  KeyList keys;
  keys.reserve(static_cast<std::size_t>(std::ranges::count(content, '\n')) + 1, content.size());
  bool has_costs = false;
  // The number of the first line that has only a tab and a number, or 0.
  std::size_t keyless_line_number = 0;
  for (std::size_t line_number = 1; !content.empty(); ++line_number) {
    const std::string_view raw_line = consume_line(content);
    const std::string_view line = trim_whitespace(raw_line);
    if (keyless_line_number == 0 && raw_line.starts_with('\t') && parse_number<double>(line)) {
      keyless_line_number = line_number;
    }
    try {
      has_costs |= !line.empty() && parse_key_line(keys, line);
    } catch (const ConfigError& error) {
      throw ConfigError(
          fmt::format("{}, line {}: {}", file_description, line_number, error.what()));
    }
  }
  // Such a line is an indented numeric key, unless other lines have a cost column.
  if (has_costs && keyless_line_number != 0) {
    throw ConfigError(fmt::format("{}, line {}: there is a cost but no key", file_description,
                                  keyless_line_number));
  }
  return keys;
}

}  // namespace hashring
