#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "util/file_descriptor.h"

namespace hashring::local {

/// A directory with one file that processes replace by compare-and-swap. It uses no lock, so a
/// suspended process cannot block the others.
///
/// The current file is `state.<version>`, where `head.<version>` is the directory's only head file.
/// A writer creates its state file and then renames the head file that it read. The rename fails if
/// another writer has already renamed it. No version is used twice. Every method throws
/// `StoreError` for an I/O error.
class VersionedDirectory {
 public:
  struct CurrentFile {
    /// Empty if the directory has no head file.
    std::string version{};
    std::filesystem::path path{};
    /// Open for reading and writing, unless the file is missing.
    FileDescriptor file{};
    std::string content{};
  };

  explicit VersionedDirectory(std::filesystem::path path) : path_(std::move(path)) {}

  CurrentFile open_current_file() const;

  /// Stores `content` as `version` if the current version is still `expected_version`, and
  /// otherwise does nothing. An empty `expected_version` creates the directory.
  void replace_file(const std::string& expected_version, const std::string& version,
                    std::string_view content) const;

 private:
  /// Returns the current version, or an empty string if there is no head file.
  std::string find_version() const;
  void create_directory(const std::string& version, std::string_view content) const;
  void remove_state_files(const std::vector<std::string>& versions) const;

  std::filesystem::path path_;
};

}  // namespace hashring::local
