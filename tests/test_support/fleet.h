#pragma once

#include <hashring/types.h>

#include <list>
#include <map>
#include <string>
#include <vector>

#include "test_support/process.h"

namespace hashring::test {

/// Returns the Unix time, which is the clock of the `events` plugin's output.
Duration get_wall_time();

/// A `hashring run --work events` process, and the ownerships that its output reports.
class NodeProcess {
 public:
  struct Ownership {
    std::string key;
    Token token = 0;
    Duration start{};
    Duration end = Duration::max();
    bool lost = false;
  };

  explicit NodeProcess(const ProcessOptions& options) : process_(options) {}

  Process& get_process() { return process_; }

  /// These send SIGSTOP and SIGCONT.
  void suspend();
  void resume();
  bool is_suspended() const {
    return !suspensions_.empty() && suspensions_.back().second == Duration::max();
  }
  /// Sends SIGKILL, and waits for the process to exit.
  void kill();

  std::size_t count_owned_keys();
  /// Returns all ownerships so far, ordered by start. Throws if a key's events do not alternate.
  const std::vector<Ownership>& read_ownerships();

 private:
  void apply_event_line(std::string_view line);

  Process process_;
  std::streamoff read_offset_ = 0;
  std::vector<Ownership> ownerships_;
  /// For each owned key, its index in `ownerships_`.
  std::map<std::string, std::size_t, std::less<>> owned_keys_;
  /// The start and the end of each suspension.
  std::vector<std::pair<Duration, Duration>> suspensions_;
};

/// Node processes that share the keys from 0 to `key_count - 1`.
class Fleet {
 public:
  /// Every node gets `common_flags`.
  Fleet(std::size_t key_count, std::vector<std::string> common_flags)
      : key_count_(key_count), common_flags_(std::move(common_flags)) {}

  NodeProcess& add_node(const std::vector<std::string>& flags = {},
                        std::vector<std::string> environment = {});
  std::list<NodeProcess>& get_nodes() { return nodes_; }

  /// Returns whether each key has exactly one owner, and each running node owns a key.
  bool are_all_keys_owned();

  /// Describes each case in which a key had two owners at once, or its token did not increase.
  std::vector<std::string> find_violations();

  std::size_t count_acquisitions();
  Duration get_last_acquisition_time();

 private:
  std::size_t key_count_;
  std::vector<std::string> common_flags_;
  std::list<NodeProcess> nodes_;
};

}  // namespace hashring::test
