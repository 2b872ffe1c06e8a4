#include "node/session_timer.h"

#include <fmt/format.h>
#include <hashring/settings.h>

#include <algorithm>

#include "util/thread.h"

namespace hashring {

SessionTimer::SessionTimer(SharedProtocol& protocol, NeighbourMonitor& neighbour_monitor,
                           Duration request_timeout, Duration release_timeout, Logger log)
    : protocol_(protocol),
      neighbour_monitor_(neighbour_monitor),
      request_timeout_(request_timeout),
      release_timeout_(release_timeout),
      log_(std::move(log)) {}

void SessionTimer::start_thread() {
  thread_ = hashring::start_thread("hashring-watch", [this] { run_timer_loop(); });
}

void SessionTimer::join_thread() {
  if (thread_.joinable()) {
    thread_.join();
  }
}

void SessionTimer::reschedule(LocalTime now) {
  neighbour_monitor_.update_neighbours(now);
  const LocalTime expiry_time = compute_expiry_time(now);
  if (std::exchange(expiry_time_, expiry_time) != expiry_time) {
    timer_.set_expiry(expiry_time);
  }
}

void SessionTimer::run_timer_loop() {
  bool is_closed = false;
  while (!is_closed) {
    const bool has_hung_up = timer_.wait(neighbour_monitor_.get_watched_descriptors());
    std::optional<std::vector<Neighbour>> neighbours_to_check;
    // Every event advances the protocol, so this one also expires the lease at its deadline.
    protocol_.handle_event([&](LocalTime now) {
      is_closed = protocol_.is_closed();
      log_stuck_releases(now);
      neighbours_to_check = neighbour_monitor_.take_due_check(now, has_hung_up);
    });
    if (neighbours_to_check) {
      neighbour_monitor_.check_neighbours(*neighbours_to_check);
    }
  }
}

LocalTime SessionTimer::compute_expiry_time(LocalTime now) const {
  if (protocol_.is_closed()) {
    return {};
  }
  LocalTime expiry_time = std::min(neighbour_monitor_.get_next_check_time(),
                                   protocol_->get_deadline().value_or(LocalTime::max()));
  // This timer is the fallback for the request thread's timeout, which does not count a system
  // suspend.
  if (const LocalTime request_time = protocol_->get_next_request_time();
      request_time > now && request_time < expiry_time) {
    expiry_time = std::min(expiry_time, request_time + request_timeout_);
  }
  for (const LocalTime start_time : protocol_->get_claims().get_drain_start_times()) {
    if (start_time + release_timeout_ > last_stuck_check_time_) {
      expiry_time = std::min(expiry_time, start_time + release_timeout_);
    }
  }
  return expiry_time;
}

void SessionTimer::log_stuck_releases(LocalTime now) {
  const auto has_just_timed_out = [&](LocalTime start_time) {
    const LocalTime deadline = start_time + release_timeout_;
    return deadline > last_stuck_check_time_ && deadline <= now;
  };
  const auto stuck_count =
      std::ranges::count_if(protocol_->get_claims().get_drain_start_times(), has_just_timed_out);
  last_stuck_check_time_ = now;
  if (stuck_count > 0) {
    log_.error(fmt::format(
        "the release of {} range{} has exceeded the release timeout of {}: a hold or a listener "
        "blocks the handover",
        stuck_count, stuck_count == 1 ? "" : "s", to_text(release_timeout_)));
  }
}

}  // namespace hashring
