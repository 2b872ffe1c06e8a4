#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>

#include <algorithm>
#include <vector>

#include "client/primary_locator.h"

namespace hashring::redis {
namespace {

/// Returns the value of the field `name`. `fields` is an array of alternating names and values.
const std::string& get_field(const Value& fields, std::string_view name) {
  std::size_t index = 0;
  while (fields.at(index).get_string() != name) {
    index += 2;
  }
  return fields.at(index + 1).get_string();
}

/// The voters are all the Sentinels that monitor the service.
class SentinelLocator final : public PrimaryLocator {
 public:
  explicit SentinelLocator(const DeploymentConfig& config)
      : PrimaryLocator(config.sentinel_options, "Sentinels", config.url.service_name),
        url_(config.url) {
    for (const Address& address : url_.addresses) {
      voters_.push_back({address});
    }
  }

  Address find_primary(const Deadline& deadline) override {
    close_connections();  // The first query on a new connection refreshes the list of Sentinels.
    Address primary = elect_primary(deadline);
    std::erase_if(voters_, [&](const Voter& sentinel) {
      return sentinel.has_failed && !std::ranges::contains(url_.addresses, sentinel.address);
    });
    return primary;
  }

 private:
  std::size_t get_voter_count() const override {
    std::size_t voter_count = url_.addresses.size();
    for (const Voter& sentinel : voters_) {
      voter_count = std::max(voter_count, sentinel.reported_voter_count);
    }
    return voter_count;
  }

  Address query_voter(Voter& sentinel, bool is_new_connection, const Deadline& deadline) override {
    Connection& connection = *sentinel.connection;
    const std::string& service_name = url_.service_name;
    const Value primary =
        connection.execute_command({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", service_name}, deadline);
    if (primary.kind == Value::Kind::null) {
      throw ConfigError(fmt::format("the Sentinel at {} monitors no primary named {}",
                                    sentinel.address.to_string(), quote(service_name)));
    }
    if (is_new_connection) {
      sentinel.id = connection.execute_command({"SENTINEL", "MYID"}, deadline).get_string();
      const Value peers =
          connection.execute_command({"SENTINEL", "SENTINELS", service_name}, deadline);
      record_peers(sentinel, peers.get_array());
    }
    return parse_announced_address(primary.at(0).get_string(), primary.at(1).get_string(),
                                   sentinel.address);
  }

  /// Counts the `peers` that `sentinel` reported, and adds the unknown ones to `voters_`. If the
  /// URL lists all the Sentinels, none is added, because announced addresses may be unreachable.
  void record_peers(Voter& sentinel, const std::vector<Value>& peers) {
    sentinel.reported_voter_count = peers.size() + 1;
    if (sentinel.reported_voter_count <= url_.addresses.size()) {
      return;
    }
    for (const Value& peer : peers) {
      const Address address =
          parse_announced_address(get_field(peer, "ip"), get_field(peer, "port"), sentinel.address);
      if (!std::ranges::contains(voters_, address, &Voter::address)) {
        voters_.push_back({address});
      }
    }
  }

  const Url& url_;
};

}  // namespace

std::unique_ptr<PrimaryLocator> make_sentinel_locator(const DeploymentConfig& config) {
  return std::make_unique<SentinelLocator>(config);
}

}  // namespace hashring::redis
