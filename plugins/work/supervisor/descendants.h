#pragma once

// These functions require a single-threaded process that is a subreaper (PR_SET_CHILD_SUBREAPER),
// so that its orphaned descendants become its children.

#include <sys/types.h>

#include <functional>
#include <vector>

namespace hashring {

/// The file in which the kernel lists the children of the calling thread.
inline constexpr const char* proc_children_path = "/proc/thread-self/children";

std::vector<pid_t> read_child_pids();

/// Returns the argument for `kill` that signals the process group of `child_pid`. Returns
/// `child_pid` itself if the calling process is in that group.
pid_t get_kill_target(pid_t child_pid);

/// Kills and reaps all descendants, except the subtrees of children for which `is_excluded` is
/// true.
void kill_descendants(const std::function<bool(pid_t)>& is_excluded = {});

}  // namespace hashring
