#include "node/crash_detector.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <random>

#include "util/private_directory.h"
#include "util/text.h"

namespace hashring {
namespace {

/// Returns `<device>.<inode>`.
std::string get_file_id(const FileDescriptor& file) {
  struct stat status{};
  ::fstat(file.get(), &status);
  return fmt::format("{:x}.{:x}", status.st_dev, status.st_ino);
}

FileDescriptor open_for_reading(const std::filesystem::path& path) {
  return FileDescriptor(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
}

/// Returns whether the node that created `file` has released its lock. The probe takes a shared
/// lock, so that concurrent probes do not mistake each other for that node.
bool is_unlocked(const FileDescriptor& file) {
  return file && ::flock(file.get(), LOCK_SH | LOCK_NB) == 0;
}

bool has_hung_up(const FileDescriptor& file) {
  pollfd entry{file.get(), 0, 0};
  return ::poll(&entry, 1, 0) > 0;
}

}  // namespace

CrashDetector::CrashDetector(std::filesystem::path directory, std::string ring_tag)
    : directory_(std::move(directory)), ring_tag_(std::move(ring_tag)) {
  make_private_directory(directory_);
  const std::string& boot_id = get_boot_id();
  std::random_device random;
  file_name_ = fmt::format("{}-{:08x}", ring_tag_, random());
  // The file gets its final name only after it is locked. Otherwise another node's
  // `remove_stale_lock_files` could remove it.
  const std::filesystem::path temporary_path = directory_ / ("new-" + file_name_);
  if (::mkfifo(temporary_path.c_str(), S_IRUSR | S_IWUSR) == 0) {
    lock_file_ = FileDescriptor(::open(temporary_path.c_str(), O_RDWR | O_CLOEXEC));
  }
  struct stat status{};
  if (!lock_file_ || ::flock(lock_file_.get(), LOCK_EX | LOCK_NB) != 0 ||
      ::stat(directory_.c_str(), &status) != 0 ||
      ::rename(temporary_path.c_str(), (directory_ / file_name_).c_str()) != 0) {
    const std::string cause = std::generic_category().message(errno);
    ::unlink(temporary_path.c_str());
    throw ConfigError(
        fmt::format("cannot create a lock file in {}: {}", quote(directory_.string()), cause));
  }
  lock_id_prefix_ = fmt::format("{}.{:x}.", boot_id, status.st_ino);
  lock_id_ = fmt::format("{}{}.{}", lock_id_prefix_, file_name_, get_file_id(lock_file_));
}

FileDescriptor CrashDetector::open_lock_file(const std::string& lock_id) const {
  std::string_view id_suffix = std::string_view(lock_id).substr(lock_id_prefix_.size());
  FileDescriptor file = open_for_reading(directory_ / consume_until(id_suffix, '.'));
  return file && get_file_id(file) == id_suffix ? std::move(file) : FileDescriptor();
}

std::vector<MemberId> CrashDetector::detect_crashes(const std::vector<Neighbour>& neighbours) {
  std::vector<MemberId> crashed_ids;
  std::map<std::string, FileDescriptor> live_files;
  for (const auto& [id, lock_id] : neighbours) {
    if (live_files.size() == max_watched_neighbours) {
      break;
    }
    auto watched_entry = watched_files_.extract(lock_id);
    FileDescriptor file =
        watched_entry ? std::move(watched_entry.mapped()) : open_lock_file(lock_id);
    const bool is_writer_closed = file && has_hung_up(file);
    if (is_unlocked(file)) {
      crashed_ids.push_back(id);
    } else if (file && !is_writer_closed) {
      live_files.emplace(lock_id, std::move(file));
    }
  }
  watched_files_ = std::move(live_files);
  return crashed_ids;
}

std::vector<int> CrashDetector::get_watched_descriptors() const {
  std::vector<int> descriptors;
  descriptors.reserve(watched_files_.size());
  for (const auto& [lock_id, file] : watched_files_) {
    descriptors.push_back(file.get());
  }
  return descriptors;
}

void CrashDetector::remove_stale_lock_files(const std::vector<Neighbour>& neighbours) const {
  std::vector<std::string_view> neighbour_file_names;
  for (const Neighbour& neighbour : neighbours) {
    std::string_view id_suffix = std::string_view(neighbour.lock_id).substr(lock_id_prefix_.size());
    neighbour_file_names.push_back(consume_until(id_suffix, '.'));
  }
  std::ranges::sort(neighbour_file_names);
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory_, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string file_name = entry->path().filename();
    if (file_name.starts_with(ring_tag_ + "-") &&
        !std::ranges::binary_search(neighbour_file_names, file_name) &&
        is_unlocked(open_for_reading(entry->path()))) {
      ::unlink(entry->path().c_str());
    }
  }
}

void CrashDetector::remove_lock_file() const { ::unlink((directory_ / file_name_).c_str()); }

}  // namespace hashring
