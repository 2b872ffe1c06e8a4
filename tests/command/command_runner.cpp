#include "command_runner.h"

#include <sstream>

namespace hashring::test {

StringList operator+(StringList first, const StringList& second) {
  first.append_range(second);
  return first;
}

StringList split_lines(const std::string& text) {
  StringList lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(line);
  }
  return lines;
}

std::string make_key_lines(int key_count) {
  std::string lines;
  for (int key = 0; key < key_count; ++key) {
    lines += std::to_string(key) + "\n";
  }
  return lines;
}

ProcessResult run_hashring(const StringList& arguments, ProcessOptions options) {
  options.command = StringList{hashring_command} + arguments;
  return run_process(options);
}

std::string expect_error_line(const ProcessResult& result, int exit_code) {
  EXPECT_EQ(result.exit_code, exit_code) << result.stderr_text;
  EXPECT_EQ(result.stdout_text, "");
  EXPECT_EQ(split_lines(result.stderr_text).size(), 1) << result.stderr_text;
  return result.stderr_text;
}

ProcessResult wait_for_result(Process& process) {
  const int exit_code = process.wait_for_exit();
  return {exit_code, process.read_stdout(), process.read_stderr()};
}

testing::AssertionResult wait_for_stdout(const Process& process, const std::string& regex) {
  return wait_until([&] { return process.read_stdout(); }, ContainsRegex(regex));
}

testing::AssertionResult wait_for_stderr(const Process& process, const std::string& text) {
  return wait_until([&] { return process.read_stderr(); }, HasSubstr(text));
}

}  // namespace hashring::test
