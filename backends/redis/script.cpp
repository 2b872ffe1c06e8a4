#include "script.h"

#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/store_codec.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "client/script_digest.h"
#include "lua_source.h"
#include "util/text.h"

namespace hashring::redis {
namespace {

// Indexed by `LeaseRequest::Action` and `CommitResult::Status`.
constexpr std::array<std::string_view, 3> lease_action_names{"check", "renew", "create"};
constexpr std::array<std::string_view, 4> status_names{"ok", "wrong_epoch", "no_lease", "conflict"};

/// The score of a lease is `(duration in seconds << renewal_bits) + last renewal`.
constexpr unsigned renewal_bits = 46;

std::string prepend_constants(const char* source) {
  return fmt::format("local FORMAT, MAX_LOG_SIZE, HASHRING_NOTICE = '{}', {}, '{}'\n{}",
                     store_format, max_log_size, hashring_notice, source);
}

struct Script {
  std::string source;
  std::string digest;
};

const Script& get_store_script() {
  // Never destroyed, because a node may still send a request while the process exits.
  static const Script& script = *[] {
    std::string source = prepend_constants(store_script_source);
    std::string digest = compute_script_digest(source);
    return new Script{std::move(source), std::move(digest)};
  }();
  return script;
}

template <typename... Arguments>
void append_arguments(Command& command, const Arguments&... arguments) {
  (command.push_back(fmt::to_string(arguments)), ...);
}

/// Rounds `duration` up to seconds. The result is capped at 63 to keep scores below 2^52, so that
/// Redis stores them as integers.
std::uint64_t to_lease_seconds(Duration duration) {
  return static_cast<std::uint64_t>(
      std::min<std::int64_t>(std::chrono::ceil<std::chrono::seconds>(duration).count(), 63));
}

/// Returns the score ranges of the leases that `query` selects, as `MIN MAX` pairs.
std::string encode_lease_ranges(const Query& query) {
  if (query.all_leases) {
    return "-inf +inf";
  }
  // Filters whose durations round to the same second share a range.
  std::map<std::uint64_t, std::uint64_t> max_renewals;
  for (const LeaseFilter& filter : query.lease_filters) {
    std::uint64_t& max_renewal = max_renewals[to_lease_seconds(filter.duration) << renewal_bits];
    max_renewal = std::max(max_renewal, filter.max_renewal);
  }
  std::string ranges;
  for (const auto& [min_score, max_renewal] : max_renewals) {
    ranges += fmt::format("{} {} ", min_score, min_score + max_renewal);
  }
  return ranges;
}

/// Returns a `FIELD NUMBER` pair for each condition. The value of the hash field must begin with
/// the number.
std::string encode_conditions(const std::vector<Condition>& conditions) {
  std::string text;
  for (const auto& [key, expected, field] : conditions) {
    text += fmt::format("{}:{} {} ", field == Condition::Field::revision ? "record" : "lease", key,
                        expected);
  }
  return text;
}

void append_transaction(Command& command, const Transaction& transaction) {
  static const LeaseRequest empty_lease;
  const LeaseRequest& lease = transaction.lease ? *transaction.lease : empty_lease;
  append_arguments(command, lease.key, lease_action_names.at(std::to_underlying(lease.action)),
                   lease.sequence, lease.acknowledged_sequence, to_lease_seconds(lease.duration));
  // A heartbeat without changes omits the remaining arguments.
  if (!lease.mirror_points && transaction.conditions.empty() && transaction.writes.empty()) {
    return;
  }
  command.push_back(lease.mirror_points ? fmt::to_string(fmt::join(*lease.mirror_points, " "))
                                        : "-");
  command.push_back(encode_conditions(transaction.conditions));
  command.push_back(encode_writes(transaction.writes));
  for (const Write& write : transaction.writes) {
    command.push_back(write.key);
    command.push_back(write.value ? " " + *write.value : "");
  }
}

/// Throws `StoreError` unless `number` is from 0 to 2^53, the range in which Lua's doubles are
/// exact.
std::uint64_t validate_number(std::optional<std::int64_t> number) {
  if (!number || *number < 0 || *number > std::int64_t{1} << 53U) {
    throw StoreError("the store returned a number that is malformed or out of range");
  }
  return static_cast<std::uint64_t>(*number);
}

StoreTime to_store_time(std::optional<std::int64_t> microseconds) {
  return StoreTime(Duration(validate_number(microseconds)));
}

CommitResult::Status decode_status(const Value& value) {
  const auto* position = std::ranges::find(status_names, value.get_string());
  if (position == status_names.end()) {
    throw StoreError("the store returned the unknown status " +
                     quote(value.get_string().substr(0, 60)));
  }
  return static_cast<CommitResult::Status>(position - status_names.begin());
}

/// `text` has the form `KEY RENEWAL TIME ...`.
LeaseInfo decode_lease(std::string_view text) {
  LeaseInfo lease{std::string(consume_until(text, ' '))};
  lease.renewal = validate_number(parse_number<std::int64_t>(consume_until(text, ' ')));
  lease.renewed_at = to_store_time(parse_number<std::int64_t>(consume_until(text, ' ')));
  return lease;
}

}  // namespace

Command make_store_command(const RedisKeys& keys, const Transaction& transaction,
                           const ScriptOptions& options) {
  const Script& script = get_store_script();
  Command command =
      options.send_source ? Command{"EVAL", script.source} : Command{"EVALSHA", script.digest};
  const Query& query = transaction.query;
  const std::string flags =
      std::string(options.check_permissions ? "a" : "") + (query.snapshot ? "s" : "");
  append_arguments(command, 4, keys.ring, keys.state, keys.state + ".leases", keys.state + ".log",
                   keys.database, flags, query.cursor.epoch, query.cursor.revision,
                   encode_lease_ranges(query));
  if (options.is_commit) {
    append_transaction(command, transaction);
  }
  return command;
}

CommitResult decode_store_reply(const Value& reply, LegacyReader& legacy_reader) {
  CommitResult result{decode_status(reply.at(0))};
  Changes& changes = result.changes;
  // The field is `EPOCH FIRST_REVISION START NO_EARLIER_MEMBERS`, or empty if there is no ring.
  if (std::string_view epoch = reply.at(1).get_string(); !epoch.empty()) {
    changes.cursor = {std::string(consume_until(epoch, ' ')),
                      validate_number(reply.at(2).get_integer())};
    consume_until(epoch, ' ');  // Skips FIRST_REVISION.
    changes.epoch_start = to_store_time(parse_number<std::int64_t>(consume_until(epoch, ' ')));
    changes.no_earlier_members = epoch == "1";
  }
  changes.now = to_store_time(reply.at(3).get_integer());
  changes.renewal_count = validate_number(reply.at(4).get_integer());
  for (const Value& delta : reply.at(5).get_array()) {
    changes.deltas.push_back(decode_delta(delta.get_string()));
  }
  for (const Value& lease : reply.at(6).get_array()) {
    changes.leases.push_back(decode_lease(lease.get_string()));
  }
  changes.legacy_replicas = legacy_reader.read_replicas(reply.at(7).get_array(), changes.now);
  return result;
}

Command make_migration_command(const RedisKeys& keys, bool allow_writes) {
  return {"EVAL",
          prepend_constants(migration_script_source),
          "5",
          keys.ring,
          keys.state,
          keys.state + ".leases",
          keys.state + ".ends",
          keys.state + ".gone",
          allow_writes ? "write" : "read"};
}

}  // namespace hashring::redis
