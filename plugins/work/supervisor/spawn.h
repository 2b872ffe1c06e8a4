#pragma once

#include <sys/types.h>

#include <span>
#include <string>

namespace hashring {

struct SpawnOptions {
  /// Looked up on PATH unless it contains a slash.
  std::string program;
  /// Includes `argv[0]`.
  std::span<const std::string> arguments;
  /// Additional `NAME=value` entries. The process also inherits the caller's variables, except
  /// `HASHRING_*`, which may contain a password.
  std::span<const std::string> environment{};
  /// Default: /dev/null.
  int stdin_fd = -1;
  /// Default: the caller's stdout.
  int stdout_fd = -1;
};

/// Starts a program in a new session, with an empty signal mask, default signal dispositions and no
/// descriptor above 2. Returns its pid. Throws `std::system_error` if it cannot be started.
pid_t spawn_process(const SpawnOptions& options);

}  // namespace hashring
