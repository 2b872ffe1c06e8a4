#pragma once

#include <hashring/types.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "util/file_descriptor.h"

namespace hashring::test {

/// A loopback server for the `accounts` plugin in examples/plugin. It rejects a login if the
/// account is already connected, or if the token is lower than the account's previous token.
/// Thread-safe.
class AccountServer {
 public:
  AccountServer();

  std::uint16_t get_port() const { return port_; }
  std::size_t get_accepted_login_count() const;
  std::size_t get_rejected_login_count() const;
  /// Describes the first difference between the connected accounts and `expected_accounts`. Returns
  /// an empty string if they are equal.
  std::string describe_mismatch(const std::set<std::string>& expected_accounts) const;
  void disconnect_account(const std::string& account);

 private:
  struct Connection {
    FileDescriptor socket;
    std::string login_line{};
    /// Empty until the login is accepted.
    std::string account{};
  };

  void run_event_loop(const std::stop_token& stop);
  void accept_connections();
  void read_socket(int socket);
  void close_connection(int socket);

  std::uint16_t port_;
  FileDescriptor listen_socket_;
  FileDescriptor epoll_;
  mutable std::mutex mutex_;
  std::map<int, Connection> connection_by_socket_;
  std::map<std::string, int> socket_by_account_;
  std::map<std::string, Token> last_token_by_account_;
  std::size_t accepted_login_count_ = 0;
  std::size_t rejected_login_count_ = 0;
  std::jthread thread_;
};

}  // namespace hashring::test
