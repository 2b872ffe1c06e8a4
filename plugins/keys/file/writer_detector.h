#pragma once

#include <filesystem>

#include "util/file_descriptor.h"

namespace hashring {

/// Detects whether a process on this machine is still writing a file.
class WriterDetector {
 public:
  WriterDetector();

  /// Returns whether the file that `path` resolves to is open for writing. Only the file's owner
  /// and root can query the kernel for that. For other users the result is inferred from inotify
  /// events, so it covers only writes and creations since the first call.
  bool is_being_written(const std::filesystem::path& path);

  /// Reads the queued inotify events. Call it periodically while the path resolves to the same
  /// file, so that the kernel's queue does not overflow.
  void process_events();

 private:
  void update_watches(const std::filesystem::path& path);

  FileDescriptor inotify_;
  int directory_watch_ = -1;
  int file_watch_ = -1;
  std::filesystem::path watched_file_;
  /// Whether the inotify events indicate that `watched_file_` is open for writing.
  bool is_open_for_writing_ = false;
};

}  // namespace hashring
