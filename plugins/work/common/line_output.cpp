#include "common/line_output.h"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <hashring/log.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <system_error>

#include "util/timestamp.h"

namespace hashring {

void append_event(std::string& buffer, std::string_view event_name, const Job& job,
                  std::string_view ack) {
  fmt::memory_buffer line;
  fmt::format_to(fmt::appender(line),
                 FMT_COMPILE(R"({{"event":"{}","key":{},"token":{},"time_us":{})"), event_name,
                 quote(job.key), job.token, get_unix_time().count());
  buffer.append(line.data(), line.size());
  if (!ack.empty()) {
    buffer.append(R"(,"ack":")").append(ack).append("\"");
  }
  buffer.append("}\n");
}

int write_lines(int fd, std::string_view lines) {
  while (!lines.empty()) {
    const std::size_t last_newline = lines.rfind('\n', PIPE_BUF - 1);
    const std::size_t chunk_size =
        last_newline == std::string_view::npos ? lines.size() : last_newline + 1;
    const ssize_t bytes_written = ::write(fd, lines.data(), chunk_size);
    if (bytes_written >= 0) {
      lines.remove_prefix(static_cast<std::size_t>(bytes_written));
    } else if (errno == EAGAIN) {
      pollfd poll_entry{fd, POLLOUT, 0};
      ::poll(&poll_entry, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

void print_lines(WorkHost& host, std::string_view lines) {
  if (const int error = write_lines(STDOUT_FILENO, lines); error != 0) {
    host.give_up("cannot write to standard output: " + std::system_category().message(error));
  }
}

}  // namespace hashring
