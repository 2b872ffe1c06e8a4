// The supervisor runs the child processes of a host, and stops them even if the host is suspended
// or dies. The process tree is:
//
//   host
//   └─ supervisor (work-supervisor)
//      └─ child monitor (work-keeper), one for each child
//         └─ child
//            └─ its descendants
//
// A monitor is the subreaper of one child's descendants, so it detects when all of them have
// exited. The supervisor and the monitors all hold the node's crash lock. If a monitor dies, the
// supervisor kills its descendants; if the supervisor dies, each monitor kills its own.

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <map>
#include <system_error>

#include "supervisor/child_monitor.h"
#include "supervisor/descendants.h"
#include "supervisor/message.h"

namespace hashring {
namespace {

constexpr int host_socket = STDIN_FILENO;

void report_exit(ChildId child_id, std::string exit_reason) {
  send_message(host_socket, {.kind = Message::Kind::exited, .child_id = child_id},
               std::array{std::move(exit_reason)});
}

class Supervisor {
 public:
  /// Returns when the host closes its socket or dies.
  void run_event_loop() {
    sigset_t mask;
    ::sigemptyset(&mask);
    ::sigaddset(&mask, SIGCHLD);
    const FileDescriptor sigchld_fd(::signalfd(-1, &mask, SFD_NONBLOCK | SFD_CLOEXEC));
    std::array<pollfd, 2> entries{{{host_socket, POLLIN, 0}, {sigchld_fd.get(), POLLIN, 0}}};
    const pollfd& host_entry = entries[0];
    while (sigchld_fd && TEMP_FAILURE_RETRY(::poll(entries.data(), entries.size(), -1)) > 0) {
      if ((host_entry.revents & POLLHUP) != 0) {
        return;
      }
      if (signalfd_siginfo info{}; ::read(sigchld_fd.get(), &info, sizeof info) > 0) {
        reap_monitors();
      }
      if (host_entry.revents != 0) {
        std::optional<Message> message = receive_message(host_socket);
        if (!message) {
          return;
        }
        handle_message(std::move(*message));
      }
    }
  }

 private:
  void handle_message(Message message) {
    const Message::Kind kind = message.header.kind;
    if (kind == Message::Kind::lease) {
      if (deadline_ == nullptr) {
        deadline_ = map_deadline(message.descriptors.at(0).get());
      }
      lease_descriptors_ = std::move(message.descriptors);
    } else if (kind == Message::Kind::start) {
      start_monitor(std::move(message));
    } else if (const auto entry = monitor_pid_by_child_.find(message.header.child_id);
               entry != monitor_pid_by_child_.end()) {
      ::kill(entry->second, kind == Message::Kind::stop ? stop_signal : kill_signal);
    }
  }

  void start_monitor(Message message) {
    const ChildId child_id = message.header.child_id;
    const pid_t supervisor_pid = ::getpid();
    const pid_t monitor_pid = ::fork();
    if (monitor_pid == 0) {
      report_exit(child_id, monitor_child(std::move(message), *deadline_, supervisor_pid));
      ::_exit(0);
    }
    if (monitor_pid < 0) {
      report_exit(child_id, "cannot fork: " + std::system_category().message(errno));
      return;
    }
    monitor_pid_by_child_.emplace(child_id, monitor_pid);
    child_by_monitor_pid_.emplace(monitor_pid, child_id);
  }

  void reap_monitors() {
    int status = 0;
    for (pid_t reaped_pid = 0; (reaped_pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      const auto entry = child_by_monitor_pid_.extract(reaped_pid);
      if (entry.empty()) {
        continue;
      }
      const ChildId child_id = entry.mapped();
      monitor_pid_by_child_.erase(child_id);
      if (status != 0) {
        // The monitor's orphans are now the children of this process that are not monitors.
        kill_descendants([this](pid_t pid) { return child_by_monitor_pid_.contains(pid); });
        report_exit(child_id, "its process was killed because its work-keeper process died");
      }
    }
  }

  const SharedDeadline* deadline_ = nullptr;
  /// Keeps the crash lock open, and lets each new monitor inherit it.
  std::vector<FileDescriptor> lease_descriptors_;
  std::map<ChildId, pid_t> monitor_pid_by_child_;
  std::map<pid_t, ChildId> child_by_monitor_pid_;
};

}  // namespace
}  // namespace hashring

int main() {
  // A service manager may signal every process of a service. The supervisor blocks all signals,
  // because it must run until the host has released its keys.
  sigset_t mask;
  ::sigfillset(&mask);
  ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);

  // Declared outside the `try`, so that the crash lock stays open until `kill_descendants` returns.
  hashring::Supervisor supervisor;
  int exit_code = 0;
  try {
    supervisor.run_event_loop();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "work-supervisor: %s\n", error.what());
    exit_code = 1;
  }
  hashring::kill_descendants();
  return exit_code;
}
