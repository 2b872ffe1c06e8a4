#pragma once

#include <csignal>
#include <cstdint>
#include <iterator>
#include <set>
#include <sstream>
#include <string>

#include "test_support/process.h"

namespace hashring::test {

/// A legacy node in a separate process, which the destructor kills.
class LegacyPeer {
 public:
  /// The peer reports which of the keys from 0 to `key_count - 1` it owns.
  static constexpr int key_count = 200;

  struct Report {
    std::size_t node_count = 0;
    std::set<int> keys;
  };

  /// Returns whether the redis_hashring package can be imported, for example through PYTHONPATH.
  static bool is_real_package_available() {
    return run_process({{python, "-c", "import redis, redis_hashring, xxhash"}}).exit_code == 0;
  }

  LegacyPeer(bool use_real_package, std::uint16_t port, const std::string& ring,
             const std::string& hasher)
      : process_({{python, script, use_real_package ? "real" : "own", std::to_string(port), ring,
                   hasher}}) {}

  Process& get_process() { return process_; }

  Report read_last_report() const {
    std::string output = process_.read_stdout();
    output.erase(output.rfind('\n') + 1);  // Ignores an incomplete line.
    std::istringstream last_line(output.substr(output.rfind('\n', output.size() - 2) + 1));
    Report report;
    last_line >> report.node_count;
    report.keys = {std::istream_iterator<int>(last_line), {}};
    return report;
  }

  /// Makes the peer leave the ring, and returns its exit code.
  int stop() {
    process_.send_signal(SIGTERM);
    return process_.wait_for_exit();
  }

 private:
  static constexpr const char* python = "/usr/bin/python3";
  static constexpr const char* script = HASHRING_SOURCE_DIR "/tests/test_support/legacy_peer.py";

  Process process_;
};

}  // namespace hashring::test
