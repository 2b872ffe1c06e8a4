#pragma once

#include <hashring/export.h>
#include <hashring/node.h>

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

namespace hashring {

class KeySource;
class WorkPlugin;

struct HostOptions {
  /// `max_keys` and `release_timeout` also apply to the host. The host sets `on_renewal`.
  NodeOptions node{};
  Choice<KeySource> keys{};
  /// Default `log`.
  Choice<WorkPlugin> work{};
  Settings keys_settings{};
  Settings work_settings{};
  /// The program and its arguments, for a work plugin that runs one.
  std::vector<std::string> command{};
};

struct HostStats {
  std::uint64_t keys_known = 0;
  /// Keys that are running or stopping. Keys that wait for a retry are not counted.
  std::uint64_t keys_owned = 0;
  /// Keys in this node's ranges that are not started because the node has reached `max_keys`.
  std::uint64_t keys_waiting = 0;
  /// Retries of failed starts, plus restarts of child processes.
  std::uint64_t worker_restarts = 0;
};

/// Runs a node, and calls a work plugin to start and stop the keys that the node owns. A key source
/// provides the keys.
class HASHRING_EXPORT Host {
 public:
  /// Validates `options` and loads the modules, without contacting the store. Throws `ConfigError`.
  explicit Host(HostOptions options);
  ~Host();
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  /// Reads the keys, joins the ring, and runs the work until `stop` is requested. Then stops every
  /// key and leaves the ring. Call it once. Throws if reading the keys or joining fails.
  void run(const std::stop_token& stop);

  /// Both may be called from any thread.
  const Node& node() const;
  HostStats stats() const;

 private:
  class HASHRING_HIDDEN Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hashring
