#include "versioned_directory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "file_io.h"

namespace hashring::local {
namespace {

namespace fs = std::filesystem;

constexpr int max_listing_attempts = 8;

/// Returns the names in `directory` that begin with `prefix`, without that prefix.
std::vector<std::string> list_suffixes(const fs::path& directory, std::string_view prefix) {
  std::vector<std::string> suffixes;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    if (const std::string name = entry->path().filename(); name.starts_with(prefix)) {
      suffixes.push_back(name.substr(prefix.size()));
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw_file_error("read", directory, error.value());
  }
  return suffixes;
}

/// Creates the file `path` with `content`. Returns false if its directory does not exist.
bool write_file(const fs::path& path, std::string_view content) {
  const FileDescriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file && errno == ENOENT) {
    return false;
  }
  while (file && !content.empty()) {
    const ssize_t written_size = ::write(file.get(), content.data(), content.size());
    if (written_size < 0) {
      break;
    }
    content.remove_prefix(static_cast<std::size_t>(written_size));
  }
  if (!file || !content.empty()) {
    const int error = errno;
    ::unlink(path.c_str());
    throw_file_error("write", path, error);
  }
  return true;
}

}  // namespace

std::string VersionedDirectory::find_version() const {
  // A listing that is concurrent with a rename may show both head files or neither, so retry it.
  std::vector<std::string> head_versions;
  for (int attempt = 0; attempt < max_listing_attempts && head_versions.size() != 1; ++attempt) {
    head_versions = list_suffixes(path_, "head.");
  }
  return head_versions.empty() ? "" : head_versions.front();
}

VersionedDirectory::CurrentFile VersionedDirectory::open_current_file() const {
  for (std::string version = find_version(); !version.empty();) {
    const fs::path path = path_ / ("state." + version);
    FileDescriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC));
    if (file) {
      std::string content = read_from_offset(file, 0, path);
      return {version, path, std::move(file), std::move(content)};
    }
    if (errno != ENOENT) {
      throw_file_error("open", path);
    }
    // The state file is missing. If the version has changed, the file was replaced, so retry.
    // Otherwise it was deleted.
    if (std::exchange(version, find_version()) == version) {
      return {version, path};
    }
  }
  return {};
}

void VersionedDirectory::replace_file(const std::string& expected_version,
                                      const std::string& version, std::string_view content) const {
  if (expected_version.empty()) {
    create_directory(version, content);
    return;
  }
  // If the rename below succeeds, each of these files is obsolete: it was either replaced, or
  // created by a writer whose rename will fail.
  const std::vector<std::string> obsolete_versions = list_suffixes(path_, "state.");
  const fs::path state_path = path_ / ("state." + version);
  if (!write_file(state_path, content)) {
    return;
  }
  const fs::path head_path = path_ / ("head." + expected_version);
  if (::rename(head_path.c_str(), (path_ / ("head." + version)).c_str()) == 0) {
    remove_state_files(obsolete_versions);
    return;
  }
  const int error = errno;
  ::unlink(state_path.c_str());
  if (error != ENOENT) {
    throw_file_error("rename", head_path, error);
  }
}

void VersionedDirectory::create_directory(const std::string& version,
                                          std::string_view content) const {
  // A cleaner of temporary files may delete the head file but not the state files. The rename below
  // would then fail, because the directory is not empty.
  const std::vector<std::string> orphan_versions = list_suffixes(path_, "state.");
  if (!find_version().empty()) {
    return;
  }
  remove_state_files(orphan_versions);
  const fs::path temp_path = path_.parent_path() / ("new." + version);
  if (::mkdir(temp_path.c_str(), S_IRWXU) != 0) {
    throw_file_error("create", temp_path);
  }
  if (write_file(temp_path / ("state." + version), content) &&
      write_file(temp_path / ("head." + version), "")) {
    ::rename(temp_path.c_str(), path_.c_str());
  }
  std::error_code ignored;
  fs::remove_all(temp_path, ignored);
}

void VersionedDirectory::remove_state_files(const std::vector<std::string>& versions) const {
  for (const std::string& version : versions) {
    ::unlink((path_ / ("state." + version)).c_str());
  }
}

}  // namespace hashring::local
