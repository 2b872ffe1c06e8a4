#pragma once

#include <memory>
#include <string>

#include "client/connection.h"
#include "client/connection_options.h"
#include "client/primary_locator.h"

namespace hashring::redis {

/// Executes commands on the primary that serves one key. It reconnects after restarts and
/// failovers, and follows Cluster redirections. Not thread-safe. Its methods throw `StoreError` or
/// `ConfigError`.
class Client {
 public:
  /// The client connects on first use. `config` must outlive it.
  Client(const DeploymentConfig& config, const std::string& key);

  /// Returns the reply to `command`. An error reply is returned if its code is in
  /// `expected_error_codes`, and thrown otherwise. A command that may have been executed is never
  /// sent again.
  ///
  /// With `confirm_primary`, the call first verifies that the server is still the primary. Sentinel
  /// and Cluster deployments do so by majority vote, and a single server by a new DNS lookup and a
  /// new connection.
  Value execute_command(const Command& command, const Deadline& deadline, bool confirm_primary,
                        std::initializer_list<std::string_view> expected_error_codes = {});

  /// The same, but confirms the primary only if that needs no new connection.
  Value execute_command(const Command& command, const Deadline& deadline) {
    return execute_command(command, deadline, locator_ != nullptr);
  }

  /// Returns the number of connection attempts. If it is unchanged between two commands, the same
  /// server executed both.
  std::uint64_t get_connection_count() const { return connection_count_; }

  /// Returns a new connection to the primary that the caller owns, for example for a subscription.
  std::unique_ptr<Connection> open_dedicated_connection(const Deadline& deadline);

 private:
  std::unique_ptr<Connection> connect_to_primary(const Deadline& deadline);
  bool is_elected_primary(const Connection& connection, const Deadline& deadline);

  const DeploymentConfig& config_;
  /// Null for a single server.
  std::unique_ptr<PrimaryLocator> locator_;
  std::unique_ptr<Connection> connection_;
  std::uint64_t connection_count_ = 0;
};

}  // namespace hashring::redis
