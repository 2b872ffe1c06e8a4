#pragma once

#include <hashring/work_plugin.h>

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>

#include "common/supervisor_client.h"
#include "util/file_descriptor.h"

namespace hashring {

/// One worker process of the `pipe` plugin. It reads events from its stdin, and acknowledges each
/// release on its stdout. After the process has exited, events are discarded and releases complete
/// immediately. Calls must not overlap.
class Worker {
 public:
  /// Starts the process. `on_failure` is called if it exits before `stop_process`, and must not
  /// call this object.
  Worker(SupervisorClient& supervisor, SupervisorClient::ExitCallback on_failure);
  /// Blocks until all output of the process is forwarded. The process must have exited.
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Both buffer the event until `flush`, or until the buffer is full. `release` completes when the
  /// process acknowledges the event.
  void send_acquired_event(const Job& job);
  void send_released_event(const Job& job, Release release);

  /// Blocks while the pipe is full. This backpressure keeps the backlog short, so that the process
  /// reads a later `released` event promptly.
  void flush();

  /// Sends SIGKILL, and blocks until the process has exited.
  void kill_process();
  /// Closes the stdin of the process, and blocks until it has exited. Sends SIGTERM if it is still
  /// running after 1 s.
  void stop_process();

 private:
  void flush_if_full();
  void run_read_loop(const FileDescriptor& stdout_pipe);
  /// Completes the release for each acknowledgement in `lines`, and copies other lines to stdout.
  void handle_output(std::string_view lines);

  SupervisorClient& supervisor_;
  ChildId child_id_ = 0;
  FileDescriptor stdin_pipe_;
  std::string event_buffer_;
  std::uint64_t last_ack_id_ = 0;

  std::mutex mutex_;
  std::condition_variable process_exited_;
  bool has_exited_ = false;
  bool stop_requested_ = false;
  /// Maps each expected acknowledgement id to its release.
  std::unordered_map<std::uint64_t, Release> pending_releases_;
  std::jthread reader_thread_;
};

}  // namespace hashring
