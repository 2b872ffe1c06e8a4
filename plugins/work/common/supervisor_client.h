#pragma once

#include <hashring/module.h>
#include <hashring/work_plugin.h>

#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "supervisor/message.h"
#include "util/file_descriptor.h"

namespace hashring {

/// Runs a work plugin's child processes through the supervisor process (see supervisor/main.cpp),
/// which it starts on demand. Calls must not overlap, and may block while the socket to the
/// supervisor is full.
class SupervisorClient {
 public:
  /// Called once for each child, on the receiver thread, after the child and all its descendants
  /// have exited. `exit_reason` is text for the log.
  using ExitCallback = std::function<void(const std::string& exit_reason)>;

  /// Call this in `WorkPlugin::open`. Takes the host's command and reads the setting `grace`.
  /// Throws `ConfigError` if either is invalid, or if the supervisor cannot run.
  SupervisorClient(WorkHost& host, const ModuleContext& context);
  ~SupervisorClient();
  SupervisorClient(const SupervisorClient&) = delete;
  SupervisorClient& operator=(const SupervisorClient&) = delete;

  const std::vector<std::string>& get_command() const { return command_; }

  /// `environment` has additional `NAME=value` entries. `stdio_descriptors` is either empty, or the
  /// child's stdin and stdout. If this throws, `on_exit` is not called.
  ChildId start_child(std::span<const std::string> arguments, std::vector<std::string> environment,
                      std::span<const int> stdio_descriptors, ExitCallback on_exit);

  /// Sends SIGTERM, and SIGKILL after the grace period. Does nothing if `child_id` has exited.
  void stop_child(ChildId child_id) const;
  /// Sends SIGKILL. Does nothing if `child_id` has exited.
  void kill_child(ChildId child_id) const;

  /// Kills the remaining children, and blocks until the supervisor has exited.
  void close();

 private:
  void on_renewal(const LeaseTerms& terms);
  void start_supervisor();
  /// Returns 0 or the `errno`.
  int send_lease_if_changed();
  void run_receive_loop(pid_t supervisor_pid);

  const std::vector<std::string> command_;
  const Duration grace_period_;
  const FileDescriptor deadline_file_;
  SharedDeadline* deadline_ = nullptr;
  FileDescriptor socket_;
  ChildId last_child_id_ = 0;

  std::mutex mutex_;
  FileDescriptor crash_lock_;
  /// Whether the current supervisor has `deadline_file_` and the current `crash_lock_`.
  bool lease_sent_ = false;
  bool supervisor_running_ = false;
  /// Has an entry for each child whose exit has not been reported.
  std::map<ChildId, ExitCallback> exit_callbacks_;
  std::jthread receiver_thread_;
};

}  // namespace hashring
