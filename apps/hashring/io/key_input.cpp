#include "io/key_input.h"

#include <fcntl.h>
#include <hashring/errors.h>
#include <unistd.h>

#include <system_error>
#include <vector>

#include "util/text.h"

namespace hashring::command {
namespace {

constexpr std::size_t max_line_size = std::size_t{128} << 10U;

/// Returns the number of bytes read into `buffer`, which is 0 at the end of the input.
std::size_t read_stdin(std::span<char> buffer) {
  while (true) {
    if (const ssize_t size = ::read(STDIN_FILENO, buffer.data(), buffer.size()); size >= 0) {
      return static_cast<std::size_t>(size);
    }
    if (errno != EINTR) {
      throw Error("cannot read keys from stdin: " + std::generic_category().message(errno));
    }
  }
}

/// With the default capacity of 64 KiB, long keys cost more in context switches than in hashing.
/// The call has no effect on a stream that is not a pipe.
void enlarge_standard_pipes() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO}) {
    ::fcntl(descriptor, F_SETPIPE_SZ, 1 << 20);
  }
}

/// Replaces the content of `keys` with the keys in `lines`.
void parse_keys(std::string_view lines, std::vector<std::string_view>& keys) {
  const bool has_cost_column = lines.contains('\t');
  keys.clear();
  while (!lines.empty()) {
    std::string_view key = trim_whitespace(consume_until(lines, '\n'));
    if (has_cost_column) {
      key = trim_whitespace(key.substr(0, key.find('\t')));
    }
    if (!key.empty()) {
      keys.push_back(key);
    }
  }
}

}  // namespace

void for_each_key_batch(std::span<const std::string> key_arguments,
                        const KeyBatchHandler& on_batch) {
  std::vector<std::string_view> keys(key_arguments.begin(), key_arguments.end());
  if (!keys.empty()) {
    on_batch(keys);
    return;
  }
  enlarge_standard_pipes();
  std::vector<char> buffer(max_line_size);
  // The size of the incomplete line that the previous read left at the start of `buffer`.
  std::size_t partial_line_size = 0;
  for (bool is_eof = false; !is_eof;) {
    if (partial_line_size == buffer.size()) {
      throw ConfigError("a line on stdin exceeds 128 KiB: write one key on each line");
    }
    const std::size_t read_size = read_stdin(std::span(buffer).subspan(partial_line_size));
    is_eof = read_size == 0;
    const std::string_view text(buffer.data(), partial_line_size + read_size);
    if (text.find('\0', partial_line_size) != std::string_view::npos) {
      throw ConfigError(
          "stdin contains a NUL byte: write the keys as UTF-8 text, one on each line");
    }
    for (auto index = text.find('\r', partial_line_size); index < text.size();
         index = text.find('\r', index)) {
      buffer[index] = '\n';
    }
    const std::size_t complete_lines_size = is_eof ? text.size() : text.rfind('\n') + 1;
    parse_keys(text.substr(0, complete_lines_size), keys);
    on_batch(keys);
    partial_line_size = text.size() - complete_lines_size;
    std::char_traits<char>::move(buffer.data(), buffer.data() + complete_lines_size,
                                 partial_line_size);
  }
}

}  // namespace hashring::command
