#include "common/supervisor_client.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <hashring/errors.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "common/program_validation.h"
#include "supervisor/descendants.h"
#include "supervisor/spawn.h"
#include "util/thread.h"

namespace hashring {
namespace {

// This is the supervisor's whole command line. It omits "hashring" and the path, so that
// `pkill -f hashring` does not match the supervisor.
constexpr const char* supervisor_name = "work-supervisor";

/// The supervisor is installed in the directory of the module that contains this code.
std::filesystem::path get_supervisor_path() {
  Dl_info module_info{};
  ::dladdr(supervisor_name, &module_info);
  return std::filesystem::weakly_canonical(module_info.dli_fname).replace_filename(supervisor_name);
}

Duration parse_grace_period(const Settings& settings, Duration release_timeout) {
  settings.allow_only({"grace"});
  const Duration grace_period =
      settings.duration("grace", {}, std::chrono::hours(24)).value_or(release_timeout / 3);
  if (grace_period >= release_timeout) {
    settings.reject("grace", "shorter than the release timeout of " + to_text(release_timeout));
  }
  return grace_period;
}

}  // namespace

SupervisorClient::SupervisorClient(WorkHost& host, const ModuleContext& context)
    : command_(host.take_command()),
      grace_period_(parse_grace_period(context.settings, host.release_timeout())),
      deadline_file_(::memfd_create("deadline", MFD_CLOEXEC)) {
  if (command_.empty()) {
    throw ConfigError(
        fmt::format("the work plugin {} needs a command, as in: -- ./worker", quote(context.spec)));
  }
  validate_program(command_.front());
  validate_program(get_supervisor_path());
  if (::access(proc_children_path, R_OK) != 0) {
    throw ConfigError(
        fmt::format("cannot supervise processes: {} is not readable", proc_children_path));
  }
  if (::ftruncate(deadline_file_.get(), sizeof(SharedDeadline)) != 0) {
    throw std::system_error(errno, std::system_category(),
                            "cannot create shared memory for the ownership deadline");
  }
  deadline_ = map_deadline(deadline_file_.get());
  host.watch_lease([this](const LeaseTerms& terms) { on_renewal(terms); });
}

SupervisorClient::~SupervisorClient() {
  close();
  ::munmap(deadline_, sizeof(SharedDeadline));
}

ChildId SupervisorClient::start_child(std::span<const std::string> arguments,
                                      std::vector<std::string> environment,
                                      std::span<const int> stdio_descriptors,
                                      ExitCallback on_exit) {
  const Message::Header header{.kind = Message::Kind::start,
                               .child_id = ++last_child_id_,
                               .grace_period = grace_period_,
                               .environment_size = environment.size()};
  std::vector<std::string> strings = std::move(environment);
  strings.append_range(arguments);

  std::unique_lock lock(mutex_);
  if (!supervisor_running_) {
    start_supervisor();
  }
  exit_callbacks_.emplace(header.child_id, std::move(on_exit));
  lock.unlock();

  int error = send_lease_if_changed();
  if (error == 0) {
    error = send_message(socket_.get(), header, strings, stdio_descriptors);
  }
  lock.lock();
  // If the callback is missing, the receiver thread has taken it and reports the failure instead.
  if (error != 0 && exit_callbacks_.erase(header.child_id) > 0) {
    throw std::system_error(error, std::system_category(),
                            "cannot send a message to the supervisor");
  }
  return header.child_id;
}

void SupervisorClient::stop_child(ChildId child_id) const {
  send_message(socket_.get(), {.kind = Message::Kind::stop, .child_id = child_id});
}

void SupervisorClient::kill_child(ChildId child_id) const {
  send_message(socket_.get(), {.kind = Message::Kind::kill, .child_id = child_id});
}

void SupervisorClient::close() {
  if (receiver_thread_.joinable()) {
    ::shutdown(socket_.get(), SHUT_WR);
    receiver_thread_.join();
  }
  const std::lock_guard lock(mutex_);
  crash_lock_ = FileDescriptor();
}

void SupervisorClient::on_renewal(const LeaseTerms& terms) {
  deadline_->store(terms.deadline);
  if (FileDescriptor duplicate(::fcntl(terms.lock, F_DUPFD_CLOEXEC, 0)); duplicate) {
    const std::lock_guard lock(mutex_);
    crash_lock_ = std::move(duplicate);
    lease_sent_ = false;
  }
}

// The caller holds `mutex_`. The join cannot deadlock, because the previous receiver thread does
// not lock `mutex_` again after it clears `supervisor_running_`.
void SupervisorClient::start_supervisor() {
  if (receiver_thread_.joinable()) {
    receiver_thread_.join();
  }
  std::array<int, 2> sockets{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    throw std::system_error(errno, std::system_category(), "cannot start the supervisor");
  }
  socket_ = FileDescriptor(sockets[0]);
  const FileDescriptor supervisor_socket(sockets[1]);
  const std::array<std::string, 1> arguments{supervisor_name};
  const pid_t supervisor_pid = spawn_process({.program = get_supervisor_path(),
                                              .arguments = arguments,
                                              .stdin_fd = supervisor_socket.get()});
  receiver_thread_ =
      start_thread("hashring-child", [this, supervisor_pid] { run_receive_loop(supervisor_pid); });
  supervisor_running_ = true;
  lease_sent_ = false;
}

// A node that rejoins the ring may have a new crash lock, which the next child's monitor must hold.
int SupervisorClient::send_lease_if_changed() {
  std::vector descriptors{deadline_file_.get()};
  FileDescriptor crash_lock;
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(lease_sent_, true)) {
      return 0;
    }
    if (crash_lock_) {
      crash_lock = FileDescriptor(::fcntl(crash_lock_.get(), F_DUPFD_CLOEXEC, 0));
      descriptors.push_back(crash_lock.get());
    }
  }
  const int error = send_message(socket_.get(), {.kind = Message::Kind::lease}, {}, descriptors);
  if (error != 0) {
    const std::lock_guard lock(mutex_);
    lease_sent_ = false;
  }
  return error;
}

void SupervisorClient::run_receive_loop(pid_t supervisor_pid) {
  while (const std::optional<Message> message = receive_message(socket_.get())) {
    std::unique_lock lock(mutex_);
    if (const auto entry = exit_callbacks_.extract(message->header.child_id); !entry.empty()) {
      lock.unlock();
      entry.mapped()(message->strings.front());
    }
  }
  // Every child monitor inherits the peer socket, so end-of-file means that all have exited.
  ::waitpid(supervisor_pid, nullptr, 0);
  std::unique_lock lock(mutex_);
  supervisor_running_ = false;
  const auto remaining_callbacks = std::exchange(exit_callbacks_, {});
  lock.unlock();
  for (const auto& [child_id, on_exit] : remaining_callbacks) {
    on_exit("its process ended because the supervisor died");
  }
}

}  // namespace hashring
