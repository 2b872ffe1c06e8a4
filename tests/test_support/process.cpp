#include "test_support/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>

#include "test_support/poll.h"
#include "util/file_descriptor.h"

namespace hashring::test {
namespace {

std::vector<char*> make_pointer_array(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) {
    pointers.push_back(string.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> add_inherited_variables(std::vector<std::string> variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const auto has_same_name = [&](const std::string& variable) {
      return variable.starts_with(inherited.substr(0, inherited.find('=') + 1));
    };
    if (!inherited.starts_with("HASHRING_") && std::ranges::none_of(variables, has_same_name)) {
      variables.emplace_back(inherited);
    }
  }
  return variables;
}

}  // namespace

Process::Process(const ProcessOptions& options) {
  std::vector<std::string> command = options.command;
  std::vector<std::string> variables = add_inherited_variables(options.environment);
  const std::vector<char*> argv = make_pointer_array(command);
  const std::vector<char*> envp = make_pointer_array(variables);
  const auto open_output = [](const std::string& path) {
    return FileDescriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  };
  const FileDescriptor input(
      ::open(directory_.write_file("stdin", options.input).c_str(), O_RDONLY | O_CLOEXEC));
  const FileDescriptor output = open_output(get_stdout_path());
  const FileDescriptor errors = open_output(directory_ / "stderr");

  pid_ = ::fork();
  if (pid_ < 0) {
    throw std::runtime_error("cannot fork for " + command.front());
  }
  if (pid_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Poco blocks SIGPIPE in the thread that loads it, which would hide one in the child.
    sigset_t empty_mask;
    ::sigemptyset(&empty_mask);
    ::pthread_sigmask(SIG_SETMASK, &empty_mask, nullptr);
    ::dup2(input.get(), STDIN_FILENO);
    ::dup2(output.get(), STDOUT_FILENO);
    ::dup2(errors.get(), STDERR_FILENO);
    ::closefrom(STDERR_FILENO + 1);
    if (options.working_directory.empty() || ::chdir(options.working_directory.c_str()) == 0) {
      ::execvpe(argv.front(), argv.data(), envp.data());
    }
    ::_exit(127);
  }
}

Process::~Process() {
  if (!exit_code_) {
    send_signal(SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }
}

void Process::send_signal(int signal_number) const {
  if (exit_code_) {
    return;
  }
  ::kill(pid_, signal_number);
  // One thread receives the signal, and the others keep running until it is scheduled.
  if (siginfo_t info{}; signal_number == SIGSTOP) {
    ::waitid(P_PID, static_cast<id_t>(pid_), &info, WSTOPPED | WEXITED | WNOWAIT);
  }
}

bool Process::is_running() {
  if (int status = 0; !exit_code_ && ::waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !exit_code_;
}

int Process::wait_for_exit(Duration timeout) {
  if (!poll_until([&] { return !is_running(); }, timeout)) {
    throw std::runtime_error("the process did not exit before the timeout; its stderr:\n" +
                             read_stderr());
  }
  return *exit_code_;
}

ProcessResult run_process(const ProcessOptions& options, Duration timeout) {
  Process process(options);
  const int exit_code = process.wait_for_exit(timeout);
  return {exit_code, process.read_stdout(), process.read_stderr()};
}

}  // namespace hashring::test
