#include <fmt/format.h>
#include <hashring/log.h>
#include <hashring/settings.h>
#include <hashring/store_codec.h>

#include <utility>

#include "store/logged_change.h"
#include "util/text.h"

namespace hashring {
namespace {

/// The symbol of each `Change::Kind`, in order.
constexpr std::string_view kind_symbols = "=+-";

[[noreturn]] void throw_malformed_delta(std::string_view line) {
  throw StoreError("the store contains a malformed delta near " + quote(line.substr(0, 60)));
}

Revision parse_revision(std::string_view text, std::string_view line) {
  const auto revision = parse_number<Revision>(text);
  if (!revision) {
    throw_malformed_delta(line);
  }
  return *revision;
}

/// Appends the line for `change`. Its revision is omitted if it equals `delta_revision`, so that a
/// client can encode its writes before the store has assigned their revision.
void append_change(std::string& text, const Change& change, Revision delta_revision) {
  text += '\n';
  text += kind_symbols[std::to_underlying(change.kind)];
  if (change.revision != delta_revision) {
    text += fmt::to_string(change.revision);
  }
  text.append(" ").append(change.key).append(" ").append(change.data);
}

Change decode_change(std::string_view line, Revision delta_revision) {
  std::string_view data = line;
  const std::string_view prefix = consume_until(data, ' ');
  const std::string_view key = consume_until(data, ' ');
  if (prefix.empty() || !kind_symbols.contains(prefix.front()) || key.empty()) {
    throw_malformed_delta(line);
  }
  return {static_cast<Change::Kind>(kind_symbols.find(prefix.front())), std::string(key),
          std::string(data),
          prefix.size() == 1 ? delta_revision : parse_revision(prefix.substr(1), line)};
}

}  // namespace

std::string encode_delta(const Delta& delta) {
  std::string text = fmt::format("{} {} {}", delta.epoch, delta.from, delta.to);
  for (const Change& change : delta.changes) {
    append_change(text, change, delta.to);
  }
  return text;
}

std::string encode_writes(std::span<const Write> writes) {
  std::string text;
  for (const Write& write : writes) {
    append_change(text, make_logged_change(write, 0), 0);
  }
  return text;
}

Delta decode_delta(std::string_view text) {
  const std::string_view header = consume_until(text, '\n');
  std::string_view fields = header;
  Delta delta;
  delta.epoch = consume_until(fields, ' ');
  delta.from = parse_revision(consume_until(fields, ' '), header);
  delta.to = parse_revision(fields, header);
  delta.changes.reserve(static_cast<std::size_t>(std::ranges::count(text, '\n')) + 1);
  while (!text.empty()) {
    delta.changes.push_back(decode_change(consume_until(text, '\n'), delta.to));
  }
  return delta;
}

void check_format(std::uint64_t oldest_reader) {
  if (oldest_reader > store_format) {
    throw ConfigError(fmt::format(
        "the ring is stored in format {}, but this release supports only formats up to {}: "
        "upgrade hashring",
        oldest_reader, store_format));
  }
}

void throw_migration_pending(Duration remaining_time) {
  throw MigrationPending(fmt::format(
      "the ring is stored in format 1, and nodes of hashring 0.1 are still running (their last "
      "lease expires in {}): stop them, so that the ring can be migrated to format {}",
      to_text(std::chrono::ceil<std::chrono::seconds>(remaining_time)), store_format));
}

}  // namespace hashring
