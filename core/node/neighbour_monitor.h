#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "node/crash_detector.h"
#include "node/shared_protocol.h"

namespace hashring {

/// Decides which neighbours the crash detector checks and when, and reports their crashes to the
/// protocol. The checks run on the timer thread, and access files without the protocol's mutex.
class NeighbourMonitor {
 public:
  /// If `detector` is null, no check is ever due.
  NeighbourMonitor(SharedProtocol& protocol, CrashDetector* detector)
      : protocol_(protocol), detector_(detector) {}

  // These methods require the protocol's mutex.

  /// Schedules a check if the neighbours have changed since the last call.
  void update_neighbours(LocalTime now);
  /// Returns `LocalTime::max()` if no check is scheduled.
  LocalTime get_next_check_time() const { return next_check_time_; }
  /// Returns the neighbours to pass to `check_neighbours`, if a check is due or a watched
  /// descriptor `has_hung_up`.
  std::optional<std::vector<Neighbour>> take_due_check(LocalTime now, bool has_hung_up);

  // Only the timer thread calls these methods, without the protocol's mutex.

  /// Returns the descriptors that hang up when a watched neighbour exits.
  std::vector<int> get_watched_descriptors() const;
  void check_neighbours(const std::vector<Neighbour>& neighbours);

  /// Removes this node's lock file and any stale ones. Call it without the protocol's mutex, after
  /// the node has left the ring and the timer thread has exited.
  void remove_lock_files() const;

 private:
  /// Returns up to `max_count` neighbours in id order, starting after this node's id and wrapping
  /// around, so that each member is watched by its predecessors. Requires the protocol's mutex.
  std::vector<Neighbour> find_neighbours(std::size_t max_count) const;

  SharedProtocol& protocol_;
  CrashDetector* const detector_;

  // Guarded by the protocol's mutex.
  /// The layout for which `neighbours_` was computed.
  std::shared_ptr<const Layout> layout_;
  std::vector<Neighbour> neighbours_;
  LocalTime next_check_time_ = LocalTime::max();
  bool last_check_found_crash_ = false;
};

}  // namespace hashring
