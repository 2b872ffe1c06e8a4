#include "supervisor/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <csignal>
#include <string_view>
#include <system_error>
#include <vector>

namespace hashring {
namespace {

/// Returns `pointers`, followed by a pointer to each of `strings`, and a null pointer.
std::vector<char*> make_null_terminated_array(std::vector<char*> pointers,
                                              std::span<const std::string> strings) {
  for (const std::string& text : strings) {
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<char*> get_inherited_environment() {
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("HASHRING_")) {
      environment.push_back(*entry);
    }
  }
  return environment;
}

}  // namespace

pid_t spawn_process(const SpawnOptions& options) {
  const std::vector<char*> arguments = make_null_terminated_array({}, options.arguments);
  const std::vector<char*> environment =
      make_null_terminated_array(get_inherited_environment(), options.environment);

  posix_spawn_file_actions_t file_actions;
  ::posix_spawn_file_actions_init(&file_actions);
  if (options.stdin_fd >= 0) {
    ::posix_spawn_file_actions_adddup2(&file_actions, options.stdin_fd, STDIN_FILENO);
  } else {
    ::posix_spawn_file_actions_addopen(&file_actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  if (options.stdout_fd >= 0) {
    ::posix_spawn_file_actions_adddup2(&file_actions, options.stdout_fd, STDOUT_FILENO);
  }
  ::posix_spawn_file_actions_addclosefrom_np(&file_actions, STDERR_FILENO + 1);

  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = -1;
  const int error = ::posix_spawnp(&pid, options.program.c_str(), &file_actions, &attributes,
                                   arguments.data(), environment.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&file_actions);
  if (error != 0) {
    throw std::system_error(error, std::system_category(), "cannot run " + options.program);
  }
  return pid;
}

}  // namespace hashring
