#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "protocol/records.h"
#include "util/file_descriptor.h"

namespace hashring {

/// Another member on this machine that uses the same lock directory.
struct Neighbour {
  MemberId id;
  /// Its `MemberRecord::crash_lock`.
  std::string lock_id;

  bool operator==(const Neighbour&) const = default;
};

/// Detects the crashes of neighbours, and holds the lock through which they detect this node's.
///
/// Each node holds an `flock` on a FIFO that it keeps open for writing. The kernel closes the FIFO
/// and releases the lock when the last process that shares the descriptor exits. The hang-up wakes
/// a neighbour that has the FIFO open for reading, and acquiring the lock proves the crash.
class CrashDetector {
 public:
  /// More than one, because a watching process may be suspended. Not all neighbours, because each
  /// costs a descriptor.
  static constexpr std::size_t max_watched_neighbours = 3;

  /// Creates and locks this node's lock file in `directory`. The names of one ring's files start
  /// with the same `ring_tag`. Throws `Error` on failure.
  CrashDetector(std::filesystem::path directory, std::string ring_tag);
  /// Releases the lock. Unless `remove_lock_file` was called, the file remains as proof that the
  /// node has exited.
  ~CrashDetector() = default;

  /// Returns the value for `MemberRecord::crash_lock`:
  /// `<boot id>.<directory inode>.<file name>.<device>.<inode>`.
  const std::string& get_lock_id() const { return lock_id_; }
  int get_lock_descriptor() const { return lock_file_.get(); }

  /// Returns whether `lock_id` has this node's boot id and lock directory.
  bool is_neighbour(const std::string& lock_id) const {
    return lock_id.starts_with(lock_id_prefix_);
  }

  /// Checks `neighbours` in order until it has found `max_watched_neighbours` live ones, and
  /// watches those. Returns the ids of the crashed ones that it found.
  std::vector<MemberId> detect_crashes(const std::vector<Neighbour>& neighbours);
  /// Call `detect_crashes` again when one of the returned descriptors hangs up.
  std::vector<int> get_watched_descriptors() const;

  /// Removes this ring's unlocked lock files, except those of `neighbours`.
  void remove_stale_lock_files(const std::vector<Neighbour>& neighbours) const;
  /// Removes this node's lock file. Call it only after the node has left the ring.
  void remove_lock_file() const;

 private:
  /// Returns an empty descriptor if the file is missing or was replaced. Neither proves a crash.
  FileDescriptor open_lock_file(const std::string& lock_id) const;

  std::filesystem::path directory_;
  std::string ring_tag_;
  std::string file_name_;
  FileDescriptor lock_file_;
  std::string lock_id_prefix_;
  std::string lock_id_;
  /// The lock files of the watched neighbours, by lock id.
  std::map<std::string, FileDescriptor> watched_files_;
};

}  // namespace hashring
