#pragma once

#include <hashring/log.h>

#include <thread>

#include "node/neighbour_monitor.h"
#include "node/shared_protocol.h"
#include "util/boot_timer.h"

namespace hashring {

/// The thread that advances the protocol at the ownership deadline, logs stuck releases, and runs
/// the neighbour checks. It never waits for the store, the weighting policy or a listener, so none
/// of them can delay the expiry of the lease.
class SessionTimer {
 public:
  SessionTimer(SharedProtocol& protocol, NeighbourMonitor& neighbour_monitor,
               Duration request_timeout, Duration release_timeout, Logger log);

  void start_thread();
  /// Close the protocol and call `reschedule` first.
  void join_thread();

  /// Sets the timer to the next time at which the thread has work, which is at once if the protocol
  /// is closed. Requires the protocol's mutex.
  void reschedule(LocalTime now);

 private:
  void run_timer_loop();
  LocalTime compute_expiry_time(LocalTime now) const;
  void log_stuck_releases(LocalTime now);

  SharedProtocol& protocol_;
  NeighbourMonitor& neighbour_monitor_;
  const Duration request_timeout_;
  const Duration release_timeout_;
  const Logger log_;
  BootTimer timer_;

  // Guarded by the protocol's mutex.
  LocalTime expiry_time_ = LocalTime::max();
  /// Every release that had timed out by this time has been logged.
  LocalTime last_stuck_check_time_{};

  std::jthread thread_;
};

}  // namespace hashring
