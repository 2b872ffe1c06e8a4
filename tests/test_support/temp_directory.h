#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace hashring::test {

/// A new private directory, which the destructor removes with its contents.
class TempDirectory {
 public:
  TempDirectory();
  ~TempDirectory();
  TempDirectory(const TempDirectory&) = delete;
  TempDirectory& operator=(const TempDirectory&) = delete;

  const std::filesystem::path& get_path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ / name; }

  /// Writes a file in the directory, and returns its path.
  std::string write_file(std::string_view name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

/// Returns the file's content, or an empty string if the file does not exist.
std::string read_file(const std::filesystem::path& path);

}  // namespace hashring::test
