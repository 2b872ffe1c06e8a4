#pragma once

// Runs the `hashring` program, and checks its output.

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "test_support/process.h"
#include "test_support/wait.h"

namespace hashring::test {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

using StringList = std::vector<std::string>;

inline constexpr int exit_failure = 1;
inline constexpr int exit_usage_error = 2;

/// Concatenates two lists.
StringList operator+(StringList first, const StringList& second);

StringList split_lines(const std::string& text);

/// Returns the keys from 0 to `key_count - 1`, one on each line.
std::string make_key_lines(int key_count);

/// Runs `hashring` with `arguments` until it exits. `options` provides its stdin and environment.
ProcessResult run_hashring(const StringList& arguments, ProcessOptions options = {});

/// Expects that `result` has `exit_code`, an empty stdout and one line on stderr. Returns that
/// line.
std::string expect_error_line(const ProcessResult& result, int exit_code = exit_usage_error);

/// Waits for `process` to exit, and returns its exit code and output.
ProcessResult wait_for_result(Process& process);

/// Waits until the stdout of `process` contains a match of `regex`.
[[nodiscard]] testing::AssertionResult wait_for_stdout(const Process& process,
                                                       const std::string& regex);

/// Waits until the stderr of `process` contains `text`.
[[nodiscard]] testing::AssertionResult wait_for_stderr(const Process& process,
                                                       const std::string& text);

}  // namespace hashring::test
