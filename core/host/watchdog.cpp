#include "host/watchdog.h"

#include <fmt/format.h>
#include <hashring/settings.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "util/thread.h"

namespace hashring {

Watchdog::Watchdog(Duration release_timeout, Logger log, DiagnosticCallback describe_releases)
    : release_timeout_(release_timeout),
      log_(std::move(log)),
      describe_releases_(std::move(describe_releases)),
      thread_(start_thread("hashring-wdog",
                           [this](const std::stop_token& stop) { run_check_loop(stop); })) {}

ReleaseGuard Watchdog::add_entry(bool lease_lost) {
  const std::lock_guard lock(mutex_);
  const LocalTime now = LocalClock::now();
  const auto entry = entries_.insert(entries_.end(), {.timeout_time = now + release_timeout_});
  if (lease_lost) {
    entry->lease_lost = true;
    entry->cutoff = compute_cutoff(now);
  }
  if (const LocalTime check_time = get_next_check_time(*entry); check_time < wake_time_) {
    wake_time_ = check_time;
    wake_time_changed_.notify_one();
  }
  return {&*entry, [this, entry](const void*) {
            const std::lock_guard deleter_lock(mutex_);
            entries_.erase(entry);
          }};
}

void Watchdog::on_renewal(const LeaseTerms& terms) {
  const std::lock_guard lock(mutex_);
  const LocalTime now = LocalClock::now();
  for (Entry& entry : entries_) {
    if (now >= lease_end_) {
      // `terms` describes a new lease, which does not cover the claims of the previous one.
      entry.lease_lost = true;
      entry.cutoff = entry.cutoff.value_or(compute_cutoff(now));
      wake_time_ = now;
      wake_time_changed_.notify_one();
    } else if (!entry.lease_lost) {
      entry.cutoff.reset();
    }
  }
  ownership_deadline_ = terms.deadline;
  lease_end_ = terms.end;
  margin_ = (lease_end_ - ownership_deadline_) / 4;
  stop_period_ = 3 * margin_.load();
}

LocalTime Watchdog::compute_cutoff(LocalTime now) const {
  // A process that was suspended at its deadline could not stop any key, so its stop period starts
  // at `now`.
  const bool was_suspended = now - margin_.load() > ownership_deadline_;
  return (was_suspended ? now : std::min(now, ownership_deadline_)) + stop_period_;
}

LocalTime Watchdog::get_next_check_time(const Entry& entry) const {
  return entry.cutoff ? entry.get_deadline() : std::min(entry.timeout_time, ownership_deadline_);
}

void Watchdog::enforce_deadline(Entry& entry, LocalTime now) const {
  if (!entry.cutoff && now >= ownership_deadline_) {
    entry.cutoff = compute_cutoff(now);
  }
  if (now < entry.get_deadline()) {
    return;
  }
  // A check that is late by more than the margin means that the whole process was suspended,
  // including the plugin. The entry then gets one more stop period.
  const bool was_suspended = now - entry.get_deadline() > margin_.load();
  if (was_suspended && !std::exchange(entry.deadline_extended, true)) {
    entry.timeout_time = std::max(entry.timeout_time, now + stop_period_);
    if (entry.cutoff) {
      entry.cutoff = std::max(*entry.cutoff, now + stop_period_);
    }
    return;
  }
  const std::string deadline_text =
      now < entry.timeout_time
          ? "before the end of the lease"
          : fmt::format("within the release timeout ({})", to_text(release_timeout_));
  exit_process([&] {
    return fmt::format("the work plugin did not stop its work {}: {}", deadline_text,
                       describe_releases_(margin_.load() / 4));
  });
}

void Watchdog::run_check_loop(const std::stop_token& stop) {
  // Prevents overflow in `wait_for` when `wake_time_` is `LocalTime::max()`.
  constexpr Duration max_timeout = std::chrono::hours(1);
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const LocalTime now = LocalClock::now();
    wake_time_ = LocalTime::max();
    for (Entry& entry : entries_) {
      enforce_deadline(entry, now);
      wake_time_ = std::min(wake_time_, get_next_check_time(entry));
    }
    const Duration timeout = std::min<Duration>(wake_time_ - now, max_timeout);
    wake_time_changed_.wait_for(lock, stop, timeout, [this, scheduled_time = wake_time_] {
      return wake_time_ != scheduled_time;
    });
  }
}

void Watchdog::exit_process(const std::function<std::string()>& make_message) const {
  // Another thread logs, because the log handler may block, for example on the same full pipe that
  // blocks the plugin.
  start_thread("hashring-exit", [&] {
    log_.error(make_message() + "; exiting, so that no key gets a second owner");
    std::_Exit(1);
  }).detach();
  std::this_thread::sleep_for(margin_.load() / 2);
  std::_Exit(1);
}

}  // namespace hashring
