#include "common/program_validation.h"

#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "util/text.h"

namespace hashring {
namespace {

[[noreturn]] void throw_program_error(const std::string& program, std::string_view reason) {
  throw ConfigError(fmt::format("cannot run {}: {}", quote(program), reason));
}

bool is_executable_file(const std::filesystem::path& path) {
  std::error_code ignored_error;
  return std::filesystem::is_regular_file(path, ignored_error) && ::access(path.c_str(), X_OK) == 0;
}

/// Throws `ConfigError` unless the file is an ELF binary, or has a valid shebang line.
void validate_file_header(const std::filesystem::path& path) {
  std::array<char, 256> header{};
  std::ifstream(path, std::ios::binary).read(header.data(), header.size() - 1);
  std::string_view text = header.data();
  std::string_view first_line = consume_until(text, '\n');
  if (!first_line.starts_with("#!")) {
    // `header` is empty if the file is executable but not readable, which is valid for a binary.
    if (header.front() != '\0' && !first_line.starts_with("\177ELF")) {
      throw_program_error(path, "a script must begin with #! and its interpreter");
    }
    return;
  }
  if (first_line.ends_with('\r')) {
    throw_program_error(path, "it has Windows (CRLF) line endings; convert them to LF");
  }
  first_line.remove_prefix(std::min(first_line.find_first_not_of("#! \t"), first_line.size()));
  if (const std::string_view interpreter = first_line.substr(0, first_line.find_first_of(" \t"));
      !is_executable_file(interpreter)) {
    throw_program_error(path, fmt::format("its interpreter {} does not exist", quote(interpreter)));
  }
}

}  // namespace

void validate_program(const std::string& program) {
  if (program.contains('/')) {
    if (!is_executable_file(program)) {
      throw_program_error(program, "it is not an executable file");
    }
    validate_file_header(program);
    return;
  }
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the library never modifies the environment.
  const char* search_path = std::getenv("PATH");
  std::string_view directories = search_path != nullptr ? search_path : "/bin:/usr/bin";
  while (!directories.empty()) {
    if (const auto candidate = std::filesystem::path(consume_until(directories, ':')) / program;
        is_executable_file(candidate)) {
      validate_file_header(candidate);
      return;
    }
  }
  throw_program_error(program, "it is not on PATH");
}

}  // namespace hashring
