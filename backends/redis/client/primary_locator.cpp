#include "client/primary_locator.h"

#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>

#include <algorithm>
#include <exception>
#include <functional>
#include <map>
#include <set>

#include "util/text.h"

namespace hashring::redis {

bool PrimaryLocator::is_primary(const Address& server, const Deadline& deadline) {
  return elect_primary(deadline) == server;
}

void PrimaryLocator::close_connections() {
  for (Voter& voter : voters_) {
    voter.connection.reset();
  }
}

Address PrimaryLocator::elect_primary(const Deadline& deadline) {
  std::ranges::partition(voters_, std::logical_not(), &Voter::has_failed);
  // A query can discover more voters, so the quorum is computed again after each one.
  const auto get_quorum = [&] { return get_voter_count() / 2 + 1; };
  std::map<std::string, std::set<std::string>> voter_ids_by_candidate;
  std::string failure_reason = "they report different servers";
  std::exception_ptr config_error;
  for (std::size_t index = 0; index < voters_.size() && !deadline.is_expired(); ++index) {
    try {
      const bool is_last_voter = index + 1 == voters_.size();
      const Address candidate =
          collect_vote(voters_[index], deadline.make_attempt_deadline(is_last_voter ? 1 : 2));
      std::set<std::string>& voter_ids = voter_ids_by_candidate[candidate.to_string()];
      voter_ids.insert(voters_[index].id);
      if (voter_ids.size() >= get_quorum()) {
        return candidate;
      }
    } catch (const ConfigError& error) {
      config_error = std::current_exception();
      failure_reason = error.what();
    } catch (const StoreError& error) {
      failure_reason = error.what();
    }
  }
  if (voter_ids_by_candidate.empty() && config_error) {
    std::rethrow_exception(config_error);
  }
  if (voter_ids_by_candidate.empty() && deadline.is_expired()) {
    failure_reason = "timed out";
  }
  throw StoreError(fmt::format("fewer than {} {} report the same primary for {}: {}", get_quorum(),
                               voter_description_, quote(resource_name_), failure_reason));
}

Address PrimaryLocator::collect_vote(Voter& voter, const Deadline& deadline) {
  try {
    const bool is_new_connection = !voter.connection || !voter.connection->is_idle();
    if (is_new_connection) {
      voter.connection = std::make_unique<Connection>(voter.address, options_, deadline);
    }
    voter.has_failed = false;
    return query_voter(voter, is_new_connection, deadline);
  } catch (const Error&) {
    // Closes the connection, and discards `reported_voter_count`, which may be stale.
    voter = {.address = voter.address, .id = voter.id, .has_failed = true};
    throw;
  }
}

Address parse_announced_address(std::string_view host, std::string_view port,
                                const Address& reporting_server) {
  const auto port_number = parse_number<std::uint16_t>(port);
  const auto is_host_char = [](char c) { return is_identifier_char(c) || c == ':' || c == '%'; };
  if (port_number.value_or(0) == 0 || !std::ranges::all_of(host, is_host_char)) {
    throw StoreError(fmt::format("Redis at {} announced the invalid address {}",
                                 reporting_server.to_string(),
                                 quote(fmt::format("{}:{}", host, port))));
  }
  return {host.empty() ? reporting_server.host : std::string(host), *port_number};
}

Address parse_redirection(const Value& error_reply, const Address& reporting_server) {
  const std::string_view message = error_reply.bytes;
  const std::string_view address = message.substr(message.rfind(' ') + 1);
  const std::size_t colon_index = address.rfind(':');
  return parse_announced_address(address.substr(0, colon_index), address.substr(colon_index + 1),
                                 reporting_server);
}

}  // namespace hashring::redis
