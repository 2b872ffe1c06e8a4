#include "supervisor/descendants.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iterator>

namespace hashring {

std::vector<pid_t> read_child_pids() {
  std::ifstream file(proc_children_path);
  return {std::istream_iterator<pid_t>(file), std::istream_iterator<pid_t>()};
}

// The kernel reuses neither the pid nor the group id of an unreaped child, so the result cannot
// refer to an unrelated process.
pid_t get_kill_target(pid_t child_pid) {
  const pid_t group_id = ::getpgid(child_pid);
  return group_id > 1 && group_id != ::getpgrp() ? -group_id : child_pid;
}

void kill_descendants(const std::function<bool(pid_t)>& is_excluded) {
  // Each iteration kills one generation, whose orphans then become children of this process.
  for (;;) {
    std::vector<pid_t> child_pids = read_child_pids();
    if (is_excluded) {
      std::erase_if(child_pids, is_excluded);
    }
    if (child_pids.empty()) {
      return;
    }
    for (const pid_t pid : child_pids) {
      ::kill(get_kill_target(pid), SIGKILL);
      ::kill(pid, SIGKILL);
    }
    for (const pid_t pid : child_pids) {
      ::waitpid(pid, nullptr, 0);
    }
  }
}

}  // namespace hashring
