#pragma once

#include <hashring/work_plugin.h>

#include <string>
#include <string_view>

namespace hashring {

/// Appends an event to `buffer` as one line of JSON, with the current Unix time. Omits the `ack`
/// field if `ack` is empty.
void append_event(std::string& buffer, std::string_view event_name, const Job& job,
                  std::string_view ack = {});

/// Writes all of `lines` to `fd`, and returns 0 or the `errno`. Where possible, each `write` has
/// complete lines and at most PIPE_BUF bytes, so that other writers to a pipe cannot split a line.
/// The calling thread must block SIGPIPE, as the work thread and any from `start_thread` do.
[[nodiscard]] int write_lines(int fd, std::string_view lines);

/// Calls `write_lines` on stdout. If that fails, stops `host` with an error.
void print_lines(WorkHost& host, std::string_view lines);

}  // namespace hashring
