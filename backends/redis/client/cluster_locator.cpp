#include <hashring/errors.h>

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "client/primary_locator.h"

namespace hashring::redis {
namespace {

/// Adding or removing another shard causes no redirection for the key, so the list of voters must
/// be refreshed periodically.
constexpr unsigned elections_per_slot_map_refresh = 16;

/// A range in the reply to CLUSTER SLOTS is [first slot, last slot, primary, replicas...].
constexpr std::size_t range_primary_index = 2;

/// Parses a `server` entry of CLUSTER SLOTS, which is [host, port, id]. Returns nothing if the
/// Cluster does not know the server's address.
std::optional<Address> parse_server_address(const Value& server, const Address& reporting_server) {
  if (server.at(0).bytes == "?" || server.at(1).get_integer() == 0) {
    return std::nullopt;
  }
  return parse_announced_address(server.at(0).bytes, std::to_string(server.at(1).get_integer()),
                                 reporting_server);
}

/// The voters are the primaries that serve slots, as in the Cluster's failover elections.
class ClusterLocator final : public PrimaryLocator {
 public:
  ClusterLocator(const DeploymentConfig& config, std::string key)
      : PrimaryLocator(config.server_options, "Cluster primaries", key),
        config_(config),
        key_(std::move(key)),
        known_servers_(config.url.addresses) {}

  Address find_primary(const Deadline& deadline) override {
    fetch_slot_map(deadline);
    return elect_primary(deadline);
  }

  bool is_primary(const Address& server, const Deadline& deadline) override {
    const bool is_elected = PrimaryLocator::is_primary(server, deadline);
    if (++election_count_ >= elections_per_slot_map_refresh) {
      Voter& voter = *std::ranges::find(voters_, false, &Voter::has_failed);
      // The connection is restored only after a complete reply.
      std::unique_ptr<Connection> connection = std::move(voter.connection);
      const Value slot_map = connection->execute_command({"CLUSTER", "SLOTS"}, deadline);
      voter.connection = std::move(connection);
      apply_slot_map(slot_map, voter.address);
    }
    return is_elected;
  }

 private:
  std::size_t get_voter_count() const override { return primary_count_; }

  /// Sends a command for the key, because a redirection has a constant size, whereas the slot map
  /// grows with the Cluster.
  Address query_voter(Voter& voter, bool /*is_new_connection*/, const Deadline& deadline) override {
    voter.connection->send_command({"TYPE", key_}, deadline);
    const Value reply = voter.connection->receive_reply(deadline);
    const std::string_view error_code = reply.get_error_code();
    if (error_code == "MOVED") {
      return parse_redirection(reply, voter.address);
    }
    if (reply.is_error() && error_code != "ASK") {
      voter.connection->throw_reply_error(reply);
    }
    return voter.address;
  }

  /// Applies the slot map of the first of `known_servers_` that responds.
  void fetch_slot_map(const Deadline& deadline) {
    for (std::size_t remaining_attempts = known_servers_.size();; --remaining_attempts) {
      // The servers are used round-robin, so that a server with a stale map is not always first.
      const Address server = known_servers_[next_server_index_++ % known_servers_.size()];
      try {
        const Deadline attempt_deadline =
            deadline.make_attempt_deadline(std::min<std::size_t>(remaining_attempts, 2));
        Connection connection(server, config_.server_options, attempt_deadline);
        apply_slot_map(connection.execute_command({"CLUSTER", "SLOTS"}, attempt_deadline), server);
        // Reports a missing ACL permission for ASKING now, instead of during a slot migration.
        connection.execute_command({"ASKING"}, attempt_deadline);
        return;
      } catch (const StoreError&) {
        if (remaining_attempts == 1 || deadline.is_expired()) {
          throw;
        }
      }
    }
  }

  /// Rebuilds `known_servers_` and `voters_` from `slot_map`, the reply to CLUSTER SLOTS.
  void apply_slot_map(const Value& slot_map, const Address& reporting_server) {
    if (slot_map.get_array().empty()) {
      throw StoreError("Redis at " + reporting_server.to_string() +
                       " reports that no Cluster slots are assigned");
    }
    std::vector<Address> servers = config_.url.addresses;
    std::set<std::string> primary_ids;
    std::deque<Voter> voters;
    for (const Value& range : slot_map.get_array()) {
      const std::string& primary_id = range.at(range_primary_index).at(2).get_string();
      if (!primary_ids.insert(primary_id).second) {
        continue;
      }
      for (std::size_t index = range_primary_index; index < range.get_array().size(); ++index) {
        const std::optional<Address> address =
            parse_server_address(range.at(index), reporting_server);
        if (address && !std::ranges::contains(servers, *address)) {
          servers.push_back(*address);
        }
        if (address && index == range_primary_index) {
          voters.push_back({*address, primary_id});
        }
      }
    }
    known_servers_ = std::move(servers);
    replace_voters(std::move(voters));
    primary_count_ = primary_ids.size();
    election_count_ = 0;
  }

  /// A voter that is in both lists keeps its connection and its failure state.
  void replace_voters(std::deque<Voter> new_voters) {
    for (Voter& voter : new_voters) {
      const auto old_voter = std::ranges::find(voters_, voter.address, &Voter::address);
      if (old_voter != voters_.end()) {
        voter.connection = std::move(old_voter->connection);
        voter.has_failed = old_voter->has_failed;
      }
    }
    voters_ = std::move(new_voters);
  }

  const DeploymentConfig& config_;
  const std::string key_;
  /// The servers in the URL and in the last slot map. Any of them can provide the next map.
  std::vector<Address> known_servers_;
  std::size_t next_server_index_ = 0;
  std::size_t primary_count_ = 0;
  /// The number of `is_primary` elections since the last slot map.
  unsigned election_count_ = 0;
};

}  // namespace

std::unique_ptr<PrimaryLocator> make_cluster_locator(const DeploymentConfig& config,
                                                     std::string key) {
  return std::make_unique<ClusterLocator>(config, std::move(key));
}

}  // namespace hashring::redis
