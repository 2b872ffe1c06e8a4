#include "client/client.h"

#include <hashring/errors.h>
#include <hashring/log.h>

#include <algorithm>

namespace hashring::redis {
namespace {

constexpr Duration migration_retry_delay = std::chrono::milliseconds(20);

/// Delays the next attempt during a slot migration. Throws `StoreError` if `deadline` expires.
void wait_for_slot_migration(const Value& error_reply, const Deadline& deadline) {
  Deadline::from_timeout(std::min(migration_retry_delay, deadline.get_remaining_time()),
                         deadline.stop)
      .sleep_until_expired();
  if (deadline.is_expired()) {
    throw StoreError("timed out waiting for a Cluster slot migration: " +
                     quote(error_reply.bytes.substr(0, max_quoted_reply_size)));
  }
}

}  // namespace

Client::Client(const DeploymentConfig& config, const std::string& key) : config_(config) {
  if (config.url.topology == Topology::sentinel) {
    locator_ = make_sentinel_locator(config);
  } else if (config.url.topology == Topology::cluster) {
    locator_ = make_cluster_locator(config, key);
  }
}

Value Client::execute_command(const Command& command, const Deadline& deadline,
                              bool confirm_primary,
                              std::initializer_list<std::string_view> expected_error_codes) {
  // `connection_` is restored only on success, because any failure may mean a new primary.
  std::unique_ptr<Connection> connection = std::move(connection_);
  if (!connection || !connection->is_idle() ||
      (confirm_primary && !is_elected_primary(*connection, deadline))) {
    connection.reset();  // Closed first, so that a server at `maxclients` can accept the new one.
    connection = connect_to_primary(deadline);
  }
  // After an ASK redirection, the connection to the server that is importing the slot.
  std::unique_ptr<Connection> importer_connection;
  std::optional<Deadline> migration_deadline;
  for (unsigned redirection_count = 0;; ++redirection_count) {
    Connection& server = importer_connection ? *importer_connection : *connection;
    server.send_command(command, deadline);
    Value reply = server.receive_reply(deadline);
    const std::string_view error_code = reply.get_error_code();
    if (!reply.is_error() || std::ranges::contains(expected_error_codes, error_code)) {
      connection_ = std::move(connection);
      return reply;
    }
    if (config_.url.topology != Topology::cluster ||
        (error_code != "MOVED" && error_code != "ASK" && error_code != "TRYAGAIN")) {
      server.throw_reply_error(reply);
    }
    const Address reporting_server = server.get_address();
    importer_connection.reset();
    if (error_code == "TRYAGAIN" || redirection_count >= 2) {
      migration_deadline = migration_deadline.value_or(deadline.make_wait_deadline());
      wait_for_slot_migration(reply, *migration_deadline);
    }
    if (error_code == "MOVED") {
      // The address in the reply is ignored, because only a majority can identify the primary.
      connection = connect_to_primary(deadline);
    } else if (error_code == "ASK") {
      importer_connection = std::make_unique<Connection>(parse_redirection(reply, reporting_server),
                                                         config_.server_options, deadline);
      ++connection_count_;
      importer_connection->execute_command({"ASKING"}, deadline);
    }
  }
}

std::unique_ptr<Connection> Client::open_dedicated_connection(const Deadline& deadline) {
  std::unique_ptr<Connection> connection = connect_to_primary(deadline);
  if (locator_) {
    locator_->close_connections();
  }
  return connection;
}

std::unique_ptr<Connection> Client::connect_to_primary(const Deadline& deadline) {
  ++connection_count_;
  const Address address =
      locator_ ? locator_->find_primary(deadline) : config_.url.addresses.front();
  return std::make_unique<Connection>(address, config_.server_options, deadline);
}

bool Client::is_elected_primary(const Connection& connection, const Deadline& deadline) {
  return locator_ && locator_->is_primary(connection.get_address(), deadline);
}

}  // namespace hashring::redis
