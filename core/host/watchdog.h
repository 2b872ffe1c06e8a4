#pragma once

#include <hashring/log.h>
#include <hashring/node.h>
#include <hashring/types.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "util/release_guard.h"

namespace hashring {

/// Exits the process if a release does not complete in time, so that no key runs on two nodes. It
/// has a dedicated thread, and never waits indefinitely for anything that a plugin can block.
///
/// If the lease is not renewed, the time from `LeaseTerms::deadline` to `LeaseTerms::end` is split:
///
///     deadline                            cutoff            end
///        |----- stop period (3/4) -----------|- margin (1/4) -|
///          the plugin stops its keys           the watchdog logs and exits
class Watchdog {
 public:
  /// Returns a description of the pending releases, for the error message, within `timeout`.
  using DiagnosticCallback = std::function<std::string(Duration timeout)>;

  Watchdog(Duration release_timeout, Logger log, DiagnosticCallback describe_releases);

  /// The guard must be destroyed within the release timeout. If the lease is not renewed in the
  /// meantime, it must also be destroyed before the cutoff.
  ReleaseGuard watch_release() { return add_entry(false); }
  /// The same for a lease that has expired: the cutoff applies even if a renewal follows.
  ReleaseGuard watch_loss() { return add_entry(true); }

  void on_renewal(const LeaseTerms& terms);

  /// Logs the result of `make_message`, unless that takes more than half the margin, and exits with
  /// status 1.
  [[noreturn]] void exit_process(const std::function<std::string()>& make_message) const;

 private:
  /// A release whose guard still exists.
  struct Entry {
    /// When the release timeout expires.
    LocalTime timeout_time;
    /// Set once the ownership deadline has passed.
    std::optional<LocalTime> cutoff{};
    /// If true, a renewal does not clear `cutoff`.
    bool lease_lost = false;
    bool deadline_extended = false;

    LocalTime get_deadline() const {
      return cutoff ? std::min(timeout_time, *cutoff) : timeout_time;
    }
  };

  ReleaseGuard add_entry(bool lease_lost);
  LocalTime compute_cutoff(LocalTime now) const;
  LocalTime get_next_check_time(const Entry& entry) const;
  void enforce_deadline(Entry& entry, LocalTime now) const;
  void run_check_loop(const std::stop_token& stop);

  const Duration release_timeout_;
  const Logger log_;
  const DiagnosticCallback describe_releases_;

  std::mutex mutex_;
  std::condition_variable_any wake_time_changed_;
  std::list<Entry> entries_;
  LocalTime ownership_deadline_ = LocalTime::max();
  LocalTime lease_end_ = LocalTime::max();
  Duration stop_period_{};
  /// Atomic, because `exit_process` reads it without `mutex_`.
  std::atomic<Duration> margin_{std::chrono::seconds(1)};
  LocalTime wake_time_ = LocalTime::max();
  std::jthread thread_;
};

}  // namespace hashring
