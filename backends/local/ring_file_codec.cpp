#include "ring_file_codec.h"

#include <fmt/format.h>
#include <hashring/store_codec.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "util/text.h"

namespace hashring::local {
namespace {

/// Ends each transaction. Like the tab between fields, it cannot occur in a key or a value.
constexpr char end_marker = '\x1e';
/// A checkpoint keeps this many deltas, so that nodes that are in a handover when the file is
/// replaced need no snapshot.
constexpr std::ptrdiff_t max_checkpoint_deltas = 64;

[[noreturn]] void throw_corrupt_file_error() {
  throw StoreError("the ring's state file is corrupt");
}

std::string_view to_field(std::string_view value) { return value; }
std::string to_field(std::integral auto value) { return std::to_string(+value); }
std::string to_field(Duration value) { return to_field(value.count()); }
std::string to_field(StoreTime value) { return to_field(value.time_since_epoch()); }

template <typename... Values>
void append_fields(std::string& text, const Values&... values) {
  ((text.append(to_field(values)) += '\t'), ...);
}

void parse_field(std::string_view text, std::string& value) { value = text; }

template <std::integral Number>
void parse_field(std::string_view text, Number& value) {
  const auto number = parse_number<std::uint64_t>(text);
  if (!number || *number > std::uint64_t{1} << 62U) {
    throw_corrupt_file_error();
  }
  value = static_cast<Number>(*number);
}

void parse_field(std::string_view text, Duration& value) {
  const auto number = parse_number<Duration::rep>(text);
  if (!number) {
    throw_corrupt_file_error();
  }
  value = Duration(*number);
}

void parse_field(std::string_view text, StoreTime& value) {
  Duration since_epoch{};
  parse_field(text, since_epoch);
  value = StoreTime(since_epoch);
}

template <typename... Values>
void consume_fields(std::string_view& line, Values&... values) {
  (parse_field(consume_until(line, '\t'), values), ...);
}

/// Consumes one field as an enumerator from 0 to `max_value`.
template <typename Enum>
Enum consume_enum(std::string_view& line, Enum max_value) {
  std::uint64_t number = 0;
  consume_fields(line, number);
  if (number > std::to_underlying(max_value)) {
    throw_corrupt_file_error();
  }
  return static_cast<Enum>(number);
}

void decode_checkpoint_line(std::string_view line, StoreState& state) {
  const std::string_view kind = consume_until(line, '\t');
  std::string key;
  if (kind == "record") {
    consume_fields(line, key);
    StoreState::Record& record = state.records[key];
    consume_fields(line, record.revision, record.value);
  } else if (kind == "lease") {
    consume_fields(line, key);
    StoreState::Lease& lease = state.leases[key];
    consume_fields(line, lease.duration, lease.sequence, lease.renewal, lease.renewed_at);
  } else if (kind == "delta") {
    std::string text(line);
    std::ranges::replace(text, '\t', '\n');
    state.log.push_back(decode_delta(text));
  } else {
    throw_corrupt_file_error();
  }
}

}  // namespace

std::string encode_checkpoint(const Checkpoint& checkpoint) {
  const StoreState& state = checkpoint.state;
  std::string text = fmt::format("{:<{}}0000\t", store_format, wake_word_offset);
  append_fields(text, checkpoint.clock_offset, checkpoint.revision_limit, state.server_identity,
                state.cursor.epoch, state.cursor.revision, state.first_revision, state.epoch_start,
                state.no_earlier_members, state.renewal_count);
  for (const auto& [key, record] : state.records) {
    append_fields(text, "\nrecord", key, record.revision, record.value);
  }
  for (const auto& [key, lease] : state.leases) {
    append_fields(text, "\nlease", key, lease.duration, lease.sequence, lease.renewal,
                  lease.renewed_at);
  }
  const auto skipped_count =
      std::max<std::ptrdiff_t>(std::ssize(state.log) - max_checkpoint_deltas, 0);
  for (const Delta& delta : state.log | std::views::drop(skipped_count)) {
    std::string line = encode_delta(delta);
    std::ranges::replace(line, '\n', '\t');
    text.append("\ndelta\t").append(line);
  }
  return text + "\n\n";
}

Checkpoint consume_checkpoint(std::string_view& text) {
  const std::size_t end = text.find("\n\n");
  if (end == std::string_view::npos) {
    throw_corrupt_file_error();
  }
  std::string_view lines = text.substr(0, end);
  text.remove_prefix(end + 2);

  Checkpoint checkpoint;
  StoreState& state = checkpoint.state;
  std::string_view header = consume_until(lines, '\n');
  consume_until(header, '\t');
  consume_fields(header, checkpoint.clock_offset, checkpoint.revision_limit, state.server_identity,
                 state.cursor.epoch, state.cursor.revision, state.first_revision, state.epoch_start,
                 state.no_earlier_members, state.renewal_count);
  while (!lines.empty()) {
    decode_checkpoint_line(consume_until(lines, '\n'), state);
  }
  return checkpoint;
}

std::string encode_transaction(const ServerInfo& server, const Transaction& transaction) {
  const Cursor& cursor = transaction.query.cursor;
  const LeaseRequest lease = transaction.lease.value_or(LeaseRequest());
  std::string text = "\n";
  append_fields(text, server.now, server.identity, server.nonce, server.no_earlier_members,
                cursor.epoch, cursor.revision, std::to_underlying(lease.action), lease.key,
                lease.duration, lease.sequence, lease.acknowledged_sequence,
                transaction.conditions.size());
  for (const Condition& condition : transaction.conditions) {
    append_fields(text, std::to_underlying(condition.field), condition.key, condition.expected);
  }
  for (const Write& write : transaction.writes) {
    append_fields(text, write.key, write.patch, write.value.has_value(), write.value.value_or(""));
  }
  return text + end_marker + '\n';
}

std::optional<LoggedTransaction> decode_transaction(std::string_view line) {
  if (!line.ends_with(end_marker)) {
    return std::nullopt;
  }
  line.remove_suffix(1);
  LoggedTransaction logged;
  auto& [server, transaction] = logged;
  consume_fields(line, server.now, server.identity, server.nonce, server.no_earlier_members,
                 transaction.query.cursor.epoch, transaction.query.cursor.revision);
  LeaseRequest& lease = transaction.lease.emplace();
  lease.action = consume_enum(line, LeaseRequest::Action::create);
  std::size_t condition_count = 0;
  consume_fields(line, lease.key, lease.duration, lease.sequence, lease.acknowledged_sequence,
                 condition_count);
  for (; condition_count > 0; --condition_count) {
    Condition& condition = transaction.conditions.emplace_back();
    condition.field = consume_enum(line, Condition::Field::renewal);
    consume_fields(line, condition.key, condition.expected);
  }
  while (!line.empty()) {
    Write& write = transaction.writes.emplace_back();
    bool has_value = false;
    consume_fields(line, write.key, write.patch, has_value, write.value.emplace());
    if (!has_value) {
      write.value.reset();
    }
  }
  return logged;
}

}  // namespace hashring::local
