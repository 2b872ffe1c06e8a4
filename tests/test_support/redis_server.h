#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "test_support/process.h"
#include "test_support/temp_directory.h"

namespace hashring::test {

/// Returns an unused loopback port, and reserves it against other tests until this process exits.
std::uint16_t reserve_free_port();

/// Returns whether a server accepts connections on this loopback port.
bool is_listening(std::uint16_t port);

/// A real server on a free loopback port, with persistence off. The program is
/// $HASHRING_TEST_REDIS_SERVER, or redis-server.
class RedisServer {
 public:
  /// `options` go on the server's command line, after the defaults. `config` is its configuration
  /// file, which a Sentinel must have.
  explicit RedisServer(std::vector<std::string> options = {}, std::string_view config = {});

  std::uint16_t get_port() const { return port_; }
  std::string get_url() const { return "redis://127.0.0.1:" + std::to_string(port_); }
  Process& get_process() { return *process_; }

  /// Runs redis-cli with these arguments, and returns its output without the last newline.
  std::string run_cli(std::vector<std::string> arguments) const;

  /// Copies database 0 to database 15, and back. The server's identity is unchanged, as when an
  /// operator reloads a backup.
  void save_backup() const;
  void restore_backup() const;

  void kill();
  /// Starts the server again on its port, and waits until it listens.
  void start(const std::vector<std::string>& environment = {});

 private:
  TempDirectory directory_;
  std::uint16_t port_;
  std::vector<std::string> options_;
  std::optional<Process> process_;
};

}  // namespace hashring::test
