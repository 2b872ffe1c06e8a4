#include "io/output.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "util/text.h"

namespace hashring::command {
namespace {

/// Replaces the user name and password of a URL in `message` with "...". An error message includes
/// the invalid value, which may be a URL that the user passed to the wrong setting.
std::string redact_url_credentials(std::string_view message) {
  // Skip each "://" that has no scheme before it, which some error messages contain literally.
  std::size_t scheme_end = message.find("://");
  while (scheme_end != std::string_view::npos &&
         (scheme_end == 0 || !is_identifier_char(message[scheme_end - 1]))) {
    scheme_end = message.find("://", scheme_end + 1);
  }
  const std::size_t credentials_end = message.rfind('@');
  if (scheme_end == std::string_view::npos || credentials_end == std::string_view::npos ||
      credentials_end < scheme_end) {
    return std::string(message);
  }
  return fmt::format("{}://...{}", message.substr(0, scheme_end), message.substr(credentials_end));
}

}  // namespace

void reserve_standard_descriptors() {
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    if (::fcntl(descriptor, F_GETFD) < 0) {
      ::open("/dev/null", O_RDWR);  // Allocates the lowest free descriptor, which is this one.
    }
  }
}

void block_sigpipe() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void write_stdout(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written_size = ::write(STDOUT_FILENO, text.data(), text.size());
    if (written_size >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written_size));
    } else if (errno == EPIPE) {
      throw BrokenPipeError();
    } else if (errno != EINTR) {
      throw Error("cannot write to stdout: " + std::generic_category().message(errno));
    }
  }
}

void report_failure(std::string_view message, LogFormat format) {
  const std::string redacted_message = redact_url_credentials(message);
  if (format == LogFormat::json) {
    Logger(stderr_log(LogLevel::error, format)).error(redacted_message);
  } else {
    std::fputs(fmt::format("hashring: {}\n", to_printable(redacted_message)).c_str(), stderr);
  }
}

std::string to_printable(std::string_view text) {
  return std::ranges::any_of(text, is_control_char) ? quote(text) : std::string(text);
}

}  // namespace hashring::command
