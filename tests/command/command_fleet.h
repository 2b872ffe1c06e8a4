#pragma once

#include <hashring/ring_view.h>

#include <list>
#include <string>

#include "command_runner.h"
#include "test_support/redis_server.h"

namespace hashring::test {

/// `hashring run --work events` processes that share the keys from 0 to 99 in one ring.
class CommandFleet {
 public:
  /// An empty `store_url` selects a new local store.
  explicit CommandFleet(const std::string& store_url = {});
  /// Fails the test if a sanitizer reported an error in any node.
  ~CommandFleet();
  CommandFleet(const CommandFleet&) = delete;
  CommandFleet& operator=(const CommandFleet&) = delete;

  const std::string& get_store_url() const { return store_url_; }

  /// Starts a node and returns immediately. `flags` override the defaults.
  Process& start_node(const std::string& host_name, const StringList& flags = {});
  /// Starts a node, and waits until it has claims and the ring has no waiting range.
  Process& join_node(const std::string& host_name, const StringList& flags = {});

  /// Both run `subcommand` on the fleet's store. The first waits for it to exit.
  ProcessResult run_subcommand(const std::string& subcommand,
                               const StringList& arguments = {}) const;
  Process start_subcommand(const std::string& subcommand, const StringList& arguments = {}) const;

  RingState read_state() const;
  /// Returns a default-constructed report if no node has `host_name`.
  NodeReport read_node_report(const std::string& host_name) const;
  /// Waits until the ring lists a node with `host_name`.
  [[nodiscard]] testing::AssertionResult wait_for_node(const std::string& host_name) const;

 private:
  TempDirectory directory_;
  std::string store_url_;
  std::list<Process> nodes_;
};

/// Returns the number of keys that `node` works on, according to its `--work events` output.
int count_owned_keys(const Process& node);

[[nodiscard]] testing::AssertionResult wait_for_key_count(const Process& node,
                                                          const testing::Matcher<int>& expected);

/// Returns the flags of a node with the single key 1. Its worker prints "started", ignores SIGTERM,
/// and exits only once the file `unblock_path` exists.
StringList make_blocked_release_flags(const std::string& unblock_path);

/// Adds legacy `replicas`, each in the form `point:host:pid:hex`, to the default ring.
void add_legacy_replicas(const RedisServer& redis, const StringList& replicas,
                         Duration heartbeat_age = {});

}  // namespace hashring::test
