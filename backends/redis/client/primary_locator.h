#pragma once

#include <deque>
#include <memory>
#include <string>

#include "client/connection.h"

namespace hashring::redis {

/// Determines which server is the primary for a key. After a failover, the former primary still
/// accepts writes: briefly, or for as long as it is partitioned. The primary is therefore defined
/// as the server that a majority of the voters report. Subclasses define the voters.
///
/// Not thread-safe. Its methods throw `StoreError` or `ConfigError`.
class PrimaryLocator {
 public:
  virtual ~PrimaryLocator() = default;

  /// Refreshes the list of voters, and returns the server that a majority of them report.
  virtual Address find_primary(const Deadline& deadline) = 0;
  /// Returns whether a majority currently report `server`. It reuses the open connections, so it is
  /// cheaper than `find_primary`.
  virtual bool is_primary(const Address& server, const Deadline& deadline);
  /// Closes the connections to the voters.
  void close_connections();

 protected:
  struct Voter {
    Address address;
    /// Votes are counted by id, because two addresses may refer to the same server.
    std::string id{};
    /// The number of voters that this voter last reported, including itself.
    std::size_t reported_voter_count = 0;
    std::unique_ptr<Connection> connection{};
    /// Failed voters are queried last, so that an unresponsive one delays only one call.
    bool has_failed = false;
  };

  /// `options` is for the connections to the voters. Error messages name the voters by
  /// `voter_description`, and the key or Sentinel service by `resource_name`.
  PrimaryLocator(const ConnectionOptions& options, std::string voter_description,
                 std::string resource_name)
      : options_(options),
        voter_description_(std::move(voter_description)),
        resource_name_(std::move(resource_name)) {}

  /// Queries the voters in order until a majority report the same server, and returns that server.
  Address elect_primary(const Deadline& deadline);

  std::deque<Voter> voters_;

 private:
  /// Returns the total number of voters, including those whose address is unknown.
  virtual std::size_t get_voter_count() const = 0;
  /// Returns the primary that `voter` reports. `is_new_connection` is true for the first query on
  /// `voter.connection`. It may append to `voters_`.
  virtual Address query_voter(Voter& voter, bool is_new_connection, const Deadline& deadline) = 0;

  /// Connects to `voter` if necessary, calls `query_voter`, and updates `voter.has_failed`.
  Address collect_vote(Voter& voter, const Deadline& deadline);

  const ConnectionOptions& options_;
  const std::string voter_description_;
  const std::string resource_name_;
};

/// `config` must outlive the locator.
std::unique_ptr<PrimaryLocator> make_sentinel_locator(const DeploymentConfig& config);
std::unique_ptr<PrimaryLocator> make_cluster_locator(const DeploymentConfig& config,
                                                     std::string key);

/// Parses an address that `reporting_server` announced. An empty `host` means the host of
/// `reporting_server`. Throws `StoreError` if `host` or `port` is invalid.
Address parse_announced_address(std::string_view host, std::string_view port,
                                const Address& reporting_server);

/// Returns the destination of a MOVED or ASK reply, such as `MOVED 3999 10.0.0.1:6379`.
Address parse_redirection(const Value& error_reply, const Address& reporting_server);

}  // namespace hashring::redis
