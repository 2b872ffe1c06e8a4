#pragma once

#include <filesystem>
#include <string>

namespace hashring {

/// Returns this user's directory under /tmp. It ignores TMPDIR, because processes that were started
/// with different environments must find the same directory.
std::filesystem::path get_user_directory();

/// Creates `directory` and its parents with mode 0700. Throws `ConfigError` unless the result is a
/// directory that this user owns and no other user can write to.
void make_private_directory(const std::filesystem::path& directory);

/// Returns the kernel's id of the current boot. Throws `Error` if /proc does not provide it.
const std::string& get_boot_id();

}  // namespace hashring
