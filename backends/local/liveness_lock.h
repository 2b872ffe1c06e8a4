#pragma once

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "util/file_descriptor.h"

namespace hashring::local {

/// Indicates that members of a ring are running, even after the ring's files were deleted.
///
/// It is a shared lock on one byte of two directories that outlive those files: `/`, and the
/// store's directory, which is a mount point if containers share the store. The byte's offset
/// identifies the ring.
class LivenessLock {
 public:
  LivenessLock(const std::filesystem::path& store_directory, off_t byte_offset)
      : directories_{open_directory("/"), open_directory(store_directory)},
        byte_offset_(byte_offset) {}

  /// Acquires the shared lock, and holds it until this object is destroyed.
  void lock_shared() const {
    for (const FileDescriptor& directory : directories_) {
      flock lock{F_RDLCK, SEEK_SET, byte_offset_, 1, 0};
      ::fcntl(directory.get(), F_OFD_SETLK, &lock);
    }
  }

  /// Returns whether any other `LivenessLock` for the ring, in any process, is acquired.
  bool has_other_holder() const {
    return std::ranges::any_of(directories_, [&](const FileDescriptor& directory) {
      flock lock{F_WRLCK, SEEK_SET, byte_offset_, 1, 0};
      return ::fcntl(directory.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    });
  }

 private:
  using flock = struct ::flock;

  static FileDescriptor open_directory(const std::filesystem::path& path) {
    return FileDescriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  }

  std::array<FileDescriptor, 2> directories_;
  off_t byte_offset_;
};

}  // namespace hashring::local
