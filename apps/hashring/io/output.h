#pragma once

#include <hashring/errors.h>
#include <hashring/log.h>

#include <string>
#include <string_view>

namespace hashring::command {

/// The reader of stdout has closed the pipe, as `head` does. The program exits without a message.
class BrokenPipeError : public Error {
 public:
  BrokenPipeError() : Error("cannot write to stdout: the pipe is closed") {}
};

/// Opens /dev/null in place of a closed stdin, stdout or stderr. Otherwise a lock file or a socket
/// could reuse that descriptor, and receive the program's output.
void reserve_standard_descriptors();

/// Blocks SIGPIPE in the calling thread and in the threads that it starts later. A write to a
/// closed pipe or socket then fails with EPIPE instead of killing the process.
void block_sigpipe();

/// Writes all of `text` to stdout, unbuffered. Throws `BrokenPipeError` or `Error`.
void write_stdout(std::string_view text);

/// Writes `message` to stderr as one line, without the user name and password of any URL in it.
void report_failure(std::string_view message, LogFormat format);

/// Returns `text`, quoted and escaped if it contains a control character. Such a character could
/// split a line or a column, or begin a terminal escape sequence.
std::string to_printable(std::string_view text);

}  // namespace hashring::command
