#pragma once

#include <hashring/types.h>
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "test_support/temp_directory.h"

namespace hashring::test {

inline constexpr const char* hashring_command = HASHRING_BUILD_DIR "/bin/hashring";

struct ProcessOptions {
  /// The program, which is looked up on PATH, and its arguments.
  std::vector<std::string> command{};
  /// `NAME=value` entries. The child also inherits the test's variables, except `HASHRING_*`.
  std::vector<std::string> environment{};
  /// The content of the child's stdin.
  std::string input{};
  /// Default: the test's working directory.
  std::string working_directory{};
};

/// A child process whose stdout and stderr go to files. It is killed when this object is destroyed,
/// and when the thread that started it ends.
class Process {
 public:
  explicit Process(const ProcessOptions& options);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t get_pid() const { return pid_; }
  /// Does nothing once the process has been reaped. SIGSTOP has taken effect on return.
  void send_signal(int signal_number) const;
  bool is_running();
  /// Returns the exit code, or 128 plus the signal number. Throws after `timeout`.
  int wait_for_exit(Duration timeout = std::chrono::seconds(60));

  /// Both return all output so far.
  std::string read_stdout() const { return read_file(get_stdout_path()); }
  std::string read_stderr() const { return read_file(directory_ / "stderr"); }
  std::string get_stdout_path() const { return directory_ / "stdout"; }

 private:
  TempDirectory directory_;
  pid_t pid_ = -1;
  std::optional<int> exit_code_;
};

struct ProcessResult {
  int exit_code = 0;
  std::string stdout_text;
  std::string stderr_text;
};

/// Runs a program until it exits. Throws after `timeout`.
ProcessResult run_process(const ProcessOptions& options,
                          Duration timeout = std::chrono::seconds(60));

}  // namespace hashring::test
