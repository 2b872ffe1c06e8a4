#pragma once

#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <string>

#include "util/file_descriptor.h"

namespace hashring::local {

/// Throws a `StoreError` that names `action`, `path` and the errno value `error`.
[[noreturn]] inline void throw_file_error(std::string_view action,
                                          const std::filesystem::path& path, int error = errno) {
  throw StoreError(fmt::format("cannot {} {}: {}", action, quote(path.string()),
                               std::generic_category().message(error)));
}

/// Reads `file` from `offset` to its end. `path` is for the error message.
inline std::string read_from_offset(const FileDescriptor& file, std::size_t offset,
                                    const std::filesystem::path& path) {
  std::string content;
  std::array<char, 65536> buffer;
  for (ssize_t size = buffer.size(); size == std::ssize(buffer);) {
    size = ::pread(file.get(), buffer.data(), buffer.size(),
                   static_cast<off_t>(offset + content.size()));
    if (size < 0) {
      throw_file_error("read", path);
    }
    content.append(buffer.data(), static_cast<std::size_t>(size));
  }
  return content;
}

}  // namespace hashring::local
