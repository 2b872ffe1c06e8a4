#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <memory>
#include <string>
#include <vector>

#include "test_support/process.h"
#include "test_support/temp_directory.h"
#include "test_support/wait.h"
#include "util/text.h"

namespace hashring::test {

using testing::HasSubstr;
using Strings = std::vector<std::string>;

inline std::size_t count_occurrences(std::string_view text, std::string_view substring) {
  std::size_t count = 0;
  for (auto position = text.find(substring); position != std::string_view::npos;
       position = text.find(substring, position + 1)) {
    ++count;
  }
  return count;
}

/// Starts `hashring run` processes that share a store. Their working directory is this directory.
struct HostFixture : TempDirectory {
  /// Returns the options of a process that has the common flags, followed by `arguments`.
  ProcessOptions make_process_options(const Strings& arguments) const {
    Strings command{
        program_path,     "run",           "--store",       store_url,         "--module-path",
        module_directory, "--lock-folder", *this / "locks", "--recovery-wait", "0s"};
    command.append_range(arguments);
    return {.command = command, .working_directory = get_path()};
  }

  std::unique_ptr<Process> start_host(const Strings& arguments) const {
    return std::make_unique<Process>(make_process_options(arguments));
  }

  std::string program_path = hashring_command;
  std::string module_directory = HASHRING_BUILD_DIR "/tests/host";
  std::string store_url = "local:" + *this / "store";
};

/// Waits until the stdout of `host` contains `substring` at least `min_count` times.
[[nodiscard]] inline testing::AssertionResult wait_for_stdout(const Process& host,
                                                              std::string_view substring,
                                                              std::size_t min_count = 1) {
  testing::AssertionResult result = wait_until(
      [&] { return count_occurrences(host.read_stdout(), substring); }, testing::Ge(min_count));
  if (!result) {
    result << "\ncounted: " << substring << "\nstdout: " << host.read_stdout()
           << "\nstderr: " << host.read_stderr();
  }
  return result;
}

[[nodiscard]] inline testing::AssertionResult wait_for_stderr(const Process& host,
                                                              const std::string& substring) {
  return wait_until([&] { return host.read_stderr(); }, HasSubstr(substring));
}

/// Sends SIGTERM, and expects exit code 0.
inline void expect_clean_stop(Process& host) {
  host.send_signal(SIGTERM);
  EXPECT_EQ(host.wait_for_exit(), 0) << host.read_stderr();
}

}  // namespace hashring::test
