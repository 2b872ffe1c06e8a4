#include <hashring/errors.h>
#include <hashring/module.h>
#include <hashring/store.h>
#include <hashring/store_codec.h>

#include <mutex>
#include <utility>

#include "client/client.h"
#include "legacy.h"
#include "redis_keys.h"
#include "script.h"
#include "subscription.h"

namespace hashring::redis {
namespace {

constexpr Duration subscription_timeout = std::chrono::seconds(10);

DeploymentConfig make_deployment_config(const ModuleContext& context) {
  context.settings.allow_only({"password-file", "tls-ca", "tls-cert", "tls-key", "sentinel-user",
                               "sentinel-password-file"});
  // If the module was loaded by its path, the URL is the module's argument.
  return {has_redis_scheme(context.argument) ? context.argument : context.spec, context.settings};
}

class RedisStore final : public MembershipStore {
 public:
  static bool accepts(const char* spec) { return has_redis_scheme(spec); }

  explicit RedisStore(const ModuleContext& context)
      : config_(make_deployment_config(context)),
        keys_(context.ring, config_.url),
        timeout_(context.attempt),
        client_(config_, keys_.ring),
        legacy_reader_(context.log),
        subscription_client_(config_, keys_.ring) {}

  CommitResult commit(const Transaction& transaction, std::stop_token stop) override {
    CommitResult result = execute_transaction(transaction, Permissions::write, std::move(stop));
    // An epoch begins with the id of its server. If that is not the subscription's server, a
    // failover has occurred and the subscription must be restarted.
    const std::scoped_lock lock(mutex_);
    if (!result.changes.cursor.epoch.starts_with(subscription_server_id_)) {
      subscription_stop_.request_stop();
    }
    return result;
  }

  Changes read_changes(const Query& query, std::stop_token stop) override {
    return execute_transaction({query}, Permissions::read, std::move(stop)).changes;
  }

  void watch_changes(StoreWatcher& watcher, std::stop_token stop) override {
    std::stop_source subscription_stop;
    const std::stop_callback forward_stop(stop, [&] { subscription_stop.request_stop(); });
    try {
      // Like a request, this must skip an unresponsive Sentinel or Cluster server after `timeout_`.
      const auto connection = subscription_client_.open_dedicated_connection(
          config_.url.topology == Topology::single
              ? Deadline::from_timeout(subscription_timeout, stop)
              : Deadline::from_round_trip_timeout(timeout_, stop));
      std::string server_id =
          subscribe_to_ring(*connection, keys_, Deadline::from_timeout(subscription_timeout, stop));
      {
        const std::scoped_lock lock(mutex_);
        subscription_server_id_ = std::move(server_id);
        subscription_stop_ = subscription_stop;
      }
      watcher.on_subscribed();
      forward_messages(*connection, keys_, watcher, timeout_, subscription_stop.get_token());
    } catch (const StoreError&) {
      if (!subscription_stop.stop_requested()) {
        throw;
      }
    }
    if (!stop.stop_requested()) {
      throw StoreError("the ring has moved to another Redis server");
    }
  }

 private:
  enum class Permissions : std::uint8_t { none, read, write };

  /// Runs the store script, and migrates the ring first if it has an older format.
  CommitResult execute_transaction(const Transaction& transaction, Permissions required_permissions,
                                   std::stop_token stop) {
    const Deadline deadline = Deadline::from_round_trip_timeout(timeout_, std::move(stop));
    // After a failure the permissions are checked again, in case one was revoked.
    const Permissions previously_checked = std::exchange(checked_permissions_, Permissions::none);
    const ScriptOptions options{.is_commit = required_permissions == Permissions::write,
                                .check_permissions = previously_checked < required_permissions};
    Value reply = evaluate_script(transaction, options, deadline);
    if (reply.kind == Value::Kind::integer) {
      check_format(static_cast<std::uint64_t>(reply.get_integer()));
      const Duration remaining_lease_time(
          client_.execute_command(make_migration_command(keys_, options.is_commit), deadline)
              .get_integer());
      if (remaining_lease_time > Duration::zero()) {
        throw_migration_pending(remaining_lease_time);
      }
      if (!options.is_commit) {
        return {};  // A format 1 ring without live members is reported as missing.
      }
      reply = evaluate_script(transaction, options, deadline);
    }
    checked_permissions_ = std::max(previously_checked, required_permissions);
    return decode_store_reply(reply, legacy_reader_);
  }

  /// Runs the store script by its digest, or by its source if the server has not cached it.
  Value evaluate_script(const Transaction& transaction, ScriptOptions options,
                        const Deadline& deadline) {
    Value reply =
        client_.execute_command(make_store_command(keys_, transaction, options), deadline,
                                transaction.query.confirm_primary, {"NOSCRIPT", "NOTARING"});
    if (reply.get_error_code() == "NOSCRIPT") {
      options.send_source = true;
      reply = client_.execute_command(make_store_command(keys_, transaction, options), deadline,
                                      false, {"NOTARING"});
    }
    if (reply.is_error()) {
      throw ConfigError("the Redis key " + quote(keys_.ring) + " is not a ring: it contains " +
                        reply.bytes.substr(reply.bytes.find(' ') + 1));
    }
    return reply;
  }

  const DeploymentConfig config_;
  const RedisKeys keys_;
  const Duration timeout_;

  // Used by `commit` and `read_changes`.
  Client client_;
  LegacyReader legacy_reader_;
  Permissions checked_permissions_ = Permissions::none;

  // Used by `watch_changes`.
  Client subscription_client_;

  /// Guards the members below.
  std::mutex mutex_;
  /// Empty if the id is unknown.
  std::string subscription_server_id_;
  std::stop_source subscription_stop_;
};

}  // namespace
}  // namespace hashring::redis

HASHRING_MODULE(hashring::MembershipStore, hashring::redis::RedisStore,
                "a ring in Redis or Valkey, which redis-hashring nodes can share")
