#include "worker.h"

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <climits>
#include <system_error>
#include <tuple>

#include "common/line_output.h"
#include "util/text.h"
#include "util/thread.h"

namespace hashring {
namespace {

constexpr std::string_view ack_prefix = "hashring-ack-";
constexpr int stdin_pipe_capacity = 16 * 1024;
/// Leaves space for one more typical event in an atomic pipe write.
constexpr std::size_t flush_threshold = PIPE_BUF - 256;
/// A longer output line is forwarded in parts.
constexpr std::size_t max_line_size = 64 * 1024;

struct Pipe {
  Pipe() {
    std::array<int, 2> descriptors{};
    if (::pipe2(descriptors.data(), O_CLOEXEC) != 0) {
      throw std::system_error(errno, std::system_category(), "cannot create a pipe");
    }
    read_end = FileDescriptor(descriptors[0]);
    write_end = FileDescriptor(descriptors[1]);
  }

  FileDescriptor read_end;
  FileDescriptor write_end;
};

/// Returns the id in `line`, or nothing if `line` is not an acknowledgement.
std::optional<std::uint64_t> parse_ack_id(std::string_view line) {
  line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
  return line.starts_with(ack_prefix) ? parse_number<std::uint64_t>(line.substr(ack_prefix.size()))
                                      : std::nullopt;
}

}  // namespace

Worker::Worker(SupervisorClient& supervisor, SupervisorClient::ExitCallback on_failure)
    : supervisor_(supervisor) {
  Pipe input;
  Pipe output;
  ::fcntl(input.write_end.get(), F_SETPIPE_SZ, stdin_pipe_capacity);
  stdin_pipe_ = std::move(input.write_end);
  reader_thread_ = start_thread("hashring-pipe", [this, stdout_pipe = std::move(output.read_end)] {
    run_read_loop(stdout_pipe);
  });
  auto on_exit = [this, on_failure = std::move(on_failure)](const std::string& exit_reason) {
    const std::lock_guard lock(mutex_);
    has_exited_ = true;
    pending_releases_.clear();
    process_exited_.notify_all();
    if (!stop_requested_) {
      on_failure(exit_reason);
    }
  };
  child_id_ = supervisor.start_child(supervisor.get_command(), {},
                                     std::array{input.read_end.get(), output.write_end.get()},
                                     std::move(on_exit));
}

Worker::~Worker() {
  // Waits for the exit callback, which may still hold `mutex_`.
  const std::lock_guard lock(mutex_);
}

void Worker::send_acquired_event(const Job& job) {
  append_event(event_buffer_, "acquired", job);
  flush_if_full();
}

void Worker::send_released_event(const Job& job, Release release) {
  if (const std::lock_guard lock(mutex_); !has_exited_) {
    pending_releases_.emplace(++last_ack_id_, std::move(release));
    append_event(event_buffer_, "released", job,
                 std::string(ack_prefix) + std::to_string(last_ack_id_));
  }
  flush_if_full();
}

void Worker::flush_if_full() {
  if (event_buffer_.size() >= flush_threshold) {
    flush();
  }
}

void Worker::flush() {
  if (stdin_pipe_ && write_lines(stdin_pipe_.get(), event_buffer_) != 0) {
    // The process has closed its stdin, so it cannot receive a release and must be stopped.
    stdin_pipe_ = FileDescriptor();
    supervisor_.stop_child(child_id_);
  }
  event_buffer_.clear();
}

void Worker::kill_process() {
  std::unique_lock lock(mutex_);
  if (!has_exited_) {
    supervisor_.kill_child(child_id_);
  }
  process_exited_.wait(lock, [this] { return has_exited_; });
}

void Worker::stop_process() {
  std::unique_lock lock(mutex_);
  stop_requested_ = true;
  stdin_pipe_ = FileDescriptor();
  if (!process_exited_.wait_for(lock, std::chrono::seconds(1), [this] { return has_exited_; })) {
    supervisor_.stop_child(child_id_);
    process_exited_.wait(lock, [this] { return has_exited_; });
  }
}

void Worker::run_read_loop(const FileDescriptor& stdout_pipe) {
  std::string pending_output;
  std::array<char, 16 * 1024> buffer{};
  for (;;) {
    const ssize_t bytes_read =
        TEMP_FAILURE_RETRY(::read(stdout_pipe.get(), buffer.data(), buffer.size()));
    if (bytes_read <= 0) {
      break;
    }
    pending_output.append(buffer.data(), static_cast<std::size_t>(bytes_read));
    // This is 0 if there is no newline, because `npos + 1` wraps around.
    std::size_t complete_size = pending_output.rfind('\n') + 1;
    if (complete_size == 0 && pending_output.size() > max_line_size) {
      complete_size = pending_output.size();
    }
    handle_output({pending_output.data(), complete_size});
    pending_output.erase(0, complete_size);
  }
  handle_output(pending_output);
}

void Worker::handle_output(std::string_view lines) {
  std::string forwarded_lines;
  std::unique_lock lock(mutex_);
  while (!lines.empty()) {
    const std::string_view unparsed_text = lines;
    if (const auto ack_id = parse_ack_id(consume_until(lines, '\n'))) {
      pending_releases_.erase(*ack_id);
    } else {
      forwarded_lines.append(unparsed_text.substr(0, unparsed_text.size() - lines.size()));
    }
  }
  lock.unlock();
  // A write error is ignored, because the work does not depend on the forwarded output.
  std::ignore = write_lines(STDOUT_FILENO, forwarded_lines);
}

}  // namespace hashring
