#include "supervisor/child_monitor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <set>
#include <system_error>

#include "supervisor/descendants.h"
#include "supervisor/spawn.h"
#include "util/boot_timer.h"

namespace hashring {
namespace {

/// Returns `result`, or throws `std::system_error` if it is negative.
int check_system_call(int result) {
  if (result < 0) {
    throw std::system_error(errno, std::system_category(), "cannot monitor the child process");
  }
  return result;
}

/// Receives SIGCHLD, `stop_signal` and `kill_signal`.
class SignalWaiter {
 public:
  SignalWaiter() {
    sigset_t mask;
    ::sigemptyset(&mask);
    for (const int signal_number : {SIGCHLD, stop_signal, kill_signal}) {
      ::sigaddset(&mask, signal_number);
    }
    signal_fd_ =
        FileDescriptor(check_system_call(::signalfd(-1, &mask, SFD_NONBLOCK | SFD_CLOEXEC)));
  }

  /// Returns the number of the next signal, or 0 if none arrives before `deadline`.
  int wait_for_signal(LocalTime deadline) const {
    timer_.set_expiry(deadline);
    timer_.wait(std::array{signal_fd_.get()}, POLLIN);
    signalfd_siginfo info{};
    return ::read(signal_fd_.get(), &info, sizeof info) > 0 ? static_cast<int>(info.ssi_signo) : 0;
  }

 private:
  BootTimer timer_;
  FileDescriptor signal_fd_;
};

/// Makes the kernel kill the process group `group_id` when this process exits, even by SIGKILL.
/// Returns a socket pair that must stay open: when either socket closes, the O_ASYNC notification
/// of the other sends SIGKILL to the group.
std::array<FileDescriptor, 2> arm_kill_on_exit(pid_t group_id) {
  std::array<int, 2> sockets{};
  check_system_call(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()));
  for (const int fd : sockets) {
    ::fcntl(fd, F_SETOWN, -group_id);
    ::fcntl(fd, F_SETSIG, SIGKILL);
    ::fcntl(fd, F_SETFL, O_ASYNC);
  }
  return {FileDescriptor(sockets[0]), FileDescriptor(sockets[1])};
}

/// Takes `message` by value, so that this process closes its copies of the child's descriptors.
pid_t spawn_child(Message message) {
  const std::span<const std::string> strings = message.strings;
  const std::size_t environment_size = message.header.environment_size;
  const bool has_stdio = message.descriptors.size() == 2;
  return spawn_process({.program = strings[environment_size],
                        .arguments = strings.subspan(environment_size),
                        .environment = strings.first(environment_size),
                        .stdin_fd = has_stdio ? message.descriptors[0].get() : -1,
                        .stdout_fd = has_stdio ? message.descriptors[1].get() : -1});
}

std::string describe_wait_status(int status) {
  return WIFEXITED(status) ? "its process exited with status " + std::to_string(WEXITSTATUS(status))
                           : "its process was killed by signal " + std::to_string(WTERMSIG(status));
}

/// A child process and all its descendants.
class ProcessTree {
 public:
  explicit ProcessTree(Message start_message)
      : grace_period_(start_message.header.grace_period),
        root_pid_(spawn_child(std::move(start_message))),
        kill_on_exit_sockets_(arm_kill_on_exit(root_pid_)) {}

  /// Returns an empty string until the root process has been reaped.
  const std::string& get_exit_reason() const { return exit_reason_; }
  /// Returns `LocalTime::max()` until the grace period has started.
  LocalTime get_grace_deadline() const { return grace_deadline_; }

  /// Does nothing if the grace period has already started.
  void start_grace_period() {
    grace_deadline_ = std::min(grace_deadline_, read_boot_clock() + grace_period_);
  }

  /// Reaps exited processes, and returns whether any process remains. The exit of the root process
  /// starts the grace period.
  bool reap_processes() {
    int status = 0;
    pid_t pid = 0;
    while ((pid = ::waitpid(-1, &status, WNOHANG)) > 0) {
      if (pid == root_pid_ && exit_reason_.empty()) {
        exit_reason_ = describe_wait_status(status);
        start_grace_period();
      }
    }
    return pid == 0;
  }

  /// During the grace period, sends SIGTERM once to the process group of each direct child. Orphans
  /// become direct children when their parents exit.
  void send_sigterm_if_stopping() {
    if (grace_deadline_ == LocalTime::max()) {
      return;
    }
    for (const pid_t pid : read_child_pids()) {
      if (const pid_t target = get_kill_target(pid); signaled_targets_.insert(target).second) {
        ::kill(target, SIGTERM);
      }
    }
  }

 private:
  const Duration grace_period_;
  const pid_t root_pid_;
  const std::array<FileDescriptor, 2> kill_on_exit_sockets_;
  std::string exit_reason_;
  LocalTime grace_deadline_ = LocalTime::max();
  std::set<pid_t> signaled_targets_;
};

/// Returns the exit reason when the tree has exited, or when the caller must kill it.
std::string run_process_tree(Message start_message, const SharedDeadline& deadline,
                             pid_t supervisor_pid) {
  constexpr const char* lease_expired_reason = "its process was killed because the lease expired";
  constexpr const char* supervisor_died_reason =
      "its process was killed because the supervisor died";
  const SignalWaiter waiter;
  // The supervisor may have died before PR_SET_PDEATHSIG took effect.
  if (::getppid() != supervisor_pid) {
    return supervisor_died_reason;
  }
  if (read_boot_clock() >= deadline.load()) {
    return lease_expired_reason;
  }
  if (waiter.wait_for_signal(LocalTime()) != 0) {
    return "it was stopped before its process started";
  }
  ProcessTree tree(std::move(start_message));
  for (;;) {
    const int signal_number =
        waiter.wait_for_signal(std::min(deadline.load(), tree.get_grace_deadline()));
    const LocalTime now = read_boot_clock();
    if (signal_number == kill_signal || now >= deadline.load()) {
      return ::getppid() == supervisor_pid ? lease_expired_reason : supervisor_died_reason;
    }
    if (signal_number == stop_signal) {
      tree.start_grace_period();
    }
    if (now >= tree.get_grace_deadline() || !tree.reap_processes()) {
      return tree.get_exit_reason().empty() ? "its process ignored SIGTERM"
                                            : tree.get_exit_reason();
    }
    tree.send_sigterm_if_stopping();
  }
}

}  // namespace

std::string monitor_child(Message start_message, const SharedDeadline& deadline,
                          pid_t supervisor_pid) {
  ::prctl(PR_SET_NAME, "work-keeper");
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_PDEATHSIG, kill_signal);
  std::string exit_reason;
  try {
    exit_reason = run_process_tree(std::move(start_message), deadline, supervisor_pid);
  } catch (const std::exception& error) {
    exit_reason = error.what();
  }
  kill_descendants();
  return exit_reason;
}

}  // namespace hashring
