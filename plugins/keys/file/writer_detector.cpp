#include "writer_detector.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

#include <array>
#include <csignal>
#include <cstring>
#include <optional>

namespace hashring {
namespace {

/// Returns whether any process has the file open for writing, in which case the kernel denies a
/// read lease. Returns nothing if this process cannot use leases on the file.
std::optional<bool> probe_for_writer(const std::filesystem::path& path) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct statfs file_system{};
  // On network file systems, the server may deny a lease for other reasons.
  if (!file || ::fstatfs(file.get(), &file_system) != 0 || file_system.f_type == NFS_SUPER_MAGIC ||
      file_system.f_type == CIFS_SUPER_MAGIC || file_system.f_type == SMB2_SUPER_MAGIC) {
    return std::nullopt;
  }
  // Opening the file for writing during the lease signals this process. SIGURG is ignored by
  // default, whereas SIGIO would terminate the process.
  ::fcntl(file.get(), F_SETSIG, SIGURG);
  if (::fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0) {
    ::fcntl(file.get(), F_SETLEASE, F_UNLCK);
    return false;
  }
  return errno == EAGAIN ? std::optional(true) : std::nullopt;
}

}  // namespace

WriterDetector::WriterDetector() : inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

void WriterDetector::update_watches(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path file = std::filesystem::canonical(path, error);
  if (error) {
    return;
  }
  // Watches the directory, because writes to a new file begin before the file can be watched.
  const int directory_watch = ::inotify_add_watch(
      inotify_.get(), file.parent_path().c_str(),
      IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE | IN_EXCL_UNLINK);
  if (directory_watch != directory_watch_) {
    ::inotify_rm_watch(inotify_.get(), directory_watch_);
  }
  // Also watches the file, which may be written through another directory, such as a bind mount.
  const int file_watch =
      ::inotify_add_watch(inotify_.get(), file.c_str(), IN_MODIFY | IN_CLOSE_WRITE);
  if (const int old_watch = std::exchange(file_watch_, file_watch); old_watch != file_watch) {
    ::inotify_rm_watch(inotify_.get(), old_watch);
  }
  is_open_for_writing_ =
      is_open_for_writing_ && directory_watch == directory_watch_ && file == watched_file_;
  directory_watch_ = directory_watch;
  watched_file_ = file;
}

bool WriterDetector::is_being_written(const std::filesystem::path& path) {
  update_watches(path);
  process_events();
  return probe_for_writer(path).value_or(is_open_for_writing_);
}

void WriterDetector::process_events() {
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = ::read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* position = buffer.data(); position < buffer.data() + size;) {
      inotify_event event{};
      std::memcpy(&event, position, sizeof event);
      const char* name = position + sizeof event;
      position = name + event.len;
      if (event.wd == file_watch_ ||
          (event.wd == directory_watch_ && event.len > 0 && watched_file_.filename() == name)) {
        // A new link has content at once and gets no IN_CLOSE_WRITE, so IN_CREATE indicates a
        // writer only if the file is empty.
        std::error_code ignored;
        is_open_for_writing_ =
            (event.mask & IN_MODIFY) != 0 ||
            ((event.mask & IN_CREATE) != 0 && std::filesystem::is_empty(watched_file_, ignored));
      }
    }
  }
}

}  // namespace hashring
