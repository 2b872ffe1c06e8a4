#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/key_source.h>
#include <hashring/module.h>

#include <array>
#include <cmath>

#include "client/client.h"
#include "util/text.h"

namespace hashring::redis {
namespace {

using namespace std::chrono_literals;

/// After a read, the next check is delayed by one more interval for each multiple of this number of
/// keys. That limits the load that a large set puts on the server.
constexpr std::size_t keys_per_interval = 50'000;

/// Returns the deployment of the `url` setting if that is set, and otherwise the store's.
DeploymentConfig select_deployment(const ModuleContext& context) {
  const Settings& settings = context.settings;
  if (const auto url = settings.text("url")) {
    settings.allow_only({"url", "interval", "password-file", "tls-ca", "tls-cert", "tls-key",
                         "sentinel-user", "sentinel-password-file"});
    return {*url, settings};
  }
  settings.allow_only({"url", "interval"});
  if (!has_redis_scheme(context.store)) {
    throw ConfigError(
        "the key source redis requires the setting url, because the store is not Redis");
  }
  return {context.store, context.store_settings};
}

std::string validate_set_name(const std::string& argument) {
  // The message omits `argument`, because a URL may contain a password.
  if (argument.empty() || argument.starts_with("//") || argument.contains("://")) {
    throw ConfigError(
        "the key source redis requires the name of a set, as in redis:accounts; to use a server "
        "other than the store's, specify it in the setting url");
  }
  return argument;
}

class RedisSource final : public KeySource {
 public:
  explicit RedisSource(const ModuleContext& context)
      : set_key_(validate_set_name(context.argument)),
        description_("the Redis set " + quote(set_key_)),
        config_(select_deployment(context)),
        timeout_(context.attempt),
        poll_interval_(context.settings.duration("interval", 10ms, 1h).value_or(1s)),
        log_(context.log),
        client_(config_, set_key_) {}

  KeyList read(std::stop_token stop) override {
    watch_connection_.reset();
    std::unique_ptr<Connection> watch_connection = open_watch_connection(stop);
    const std::string type = execute_command({"TYPE", set_key_}, stop).get_string();
    KeyList keys;
    if (type == "set" || type == "zset") {
      keys = scan_set(type == "zset", stop);
    } else if (type != "none") {
      throw ConfigError(fmt::format("the Redis key {} is a {}, not a set or a sorted set",
                                    quote(set_key_), type));
    } else if (last_key_count_ > 0) {
      throw StoreError(description_ + " no longer exists");
    } else if (!std::exchange(has_logged_empty_set_, true)) {
      log_.warning(description_ + " is empty or does not exist; waiting for its first key");
    }
    last_key_count_ = keys.size();
    watch_connection_ = std::move(watch_connection);
    return keys;
  }

  bool wait(std::stop_token stop) override {
    auto interval_count = static_cast<Duration::rep>(1 + last_key_count_ / keys_per_interval);
    do {
      Deadline::from_timeout(poll_interval_ * std::exchange(interval_count, 1), stop)
          .sleep_until_expired();
    } while (!stop.stop_requested() && is_set_unchanged(stop));
    return !stop.stop_requested();
  }

 private:
  Value execute_command(const Command& command, const std::stop_token& stop) {
    return client_.execute_command(command, Deadline::from_round_trip_timeout(timeout_, stop));
  }

  /// Returns a connection that watches the set. Returns null if WATCH is temporarily unavailable,
  /// for example during a slot migration.
  std::unique_ptr<Connection> open_watch_connection(const std::stop_token& stop) {
    const Deadline deadline = Deadline::from_round_trip_timeout(timeout_, stop);
    std::unique_ptr<Connection> connection = client_.open_dedicated_connection(deadline);
    bool is_watching = true;
    for (const Value& reply : renew_watch(*connection, deadline)) {
      if (reply.is_error() && reply.bytes.contains("NOPERM")) {
        connection->throw_reply_error(reply);
      }
      is_watching = is_watching && !reply.is_error();
    }
    return is_watching ? std::move(connection) : nullptr;
  }

  /// Returns the replies to MULTI, EXEC and WATCH. The empty transaction aborts if the watched set
  /// has changed, so an unchanged set need not be scanned. Redis executes the commands of one write
  /// consecutively, so no change can occur between EXEC and the new WATCH.
  std::array<Value, 3> renew_watch(Connection& connection, const Deadline& deadline) const {
    connection.send_pipeline({{"MULTI"}, {"EXEC"}, {"WATCH", set_key_}}, deadline);
    return {connection.receive_reply(deadline), connection.receive_reply(deadline),
            connection.receive_reply(deadline)};
  }

  bool is_set_unchanged(const std::stop_token& stop) {
    if (!watch_connection_) {
      return false;
    }
    try {
      const auto [multi_reply, exec_reply, watch_reply] =
          renew_watch(*watch_connection_, Deadline::from_round_trip_timeout(timeout_, stop));
      return exec_reply.kind == Value::Kind::array && !watch_reply.is_error();
    } catch (const Error&) {
      return false;  // The next `read` reports the error.
    }
  }

  KeyList scan_set(bool is_sorted_set, const std::stop_token& stop) {
    const Command count_command{is_sorted_set ? "ZCARD" : "SCARD", set_key_};
    if (std::cmp_greater(execute_command(count_command, stop).get_integer(), KeyList::max_keys)) {
      throw ConfigError(fmt::format("{} has more than {} keys", description_, KeyList::max_keys));
    }
    KeyList keys;
    std::string cursor = "0";
    do {
      const std::uint64_t connection_count = client_.get_connection_count();
      const Value page = execute_command(
          {is_sorted_set ? "ZSCAN" : "SSCAN", set_key_, cursor, "COUNT", "1000"}, stop);
      // A cursor is invalid on another server, and after a restart.
      if (client_.get_connection_count() != connection_count && cursor != "0") {
        throw StoreError("the connection changed while " + description_ + " was being read");
      }
      add_page(keys, page.at(1), is_sorted_set);
      cursor = page.at(0).get_string();
    } while (cursor != "0");
    // If the set is deleted during the scan, the scan ends early without an error.
    if (execute_command(count_command, stop).get_integer() == 0) {
      throw StoreError(description_ + " was deleted while it was being read");
    }
    return keys;
  }

  void add_page(KeyList& keys, const Value& page, bool is_sorted_set) const {
    try {
      for (std::size_t index = 0; index < page.get_array().size(); index += is_sorted_set ? 2 : 1) {
        keys.add(page.at(index).get_string(),
                 is_sorted_set ? parse_number<double>(page.at(index + 1).get_string()).value_or(NAN)
                               : 1);
      }
    } catch (const ConfigError& error) {
      throw ConfigError(description_ + ": " + error.what());
    }
  }

  const std::string set_key_;
  const std::string description_;
  const DeploymentConfig config_;
  const Duration timeout_;
  const Duration poll_interval_;
  const Logger log_;
  Client client_;
  /// Has watched the set since before the last read. Null if that read or its WATCH failed.
  std::unique_ptr<Connection> watch_connection_;
  /// The size of the last list that was read successfully.
  std::size_t last_key_count_ = 0;
  bool has_logged_empty_set_ = false;
};

}  // namespace
}  // namespace hashring::redis

HASHRING_MODULE(hashring::KeySource, hashring::redis::RedisSource,
                "redis:SET: the members of a set, or of a sorted set with scores as costs")
