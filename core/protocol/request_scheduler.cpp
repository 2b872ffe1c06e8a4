#include "protocol/request_scheduler.h"

namespace hashring {
namespace {

/// The slots span 90% to 98% of the heartbeat interval.
constexpr std::uint64_t heartbeat_slot_count = 2;

}  // namespace

bool RequestScheduler::must_confirm_primary(LocalTime now) const {
  return !confirmation_time_ || now >= *confirmation_time_ + get_min_heartbeat_interval();
}

void RequestScheduler::on_reply(std::optional<LocalTime> confirmed_at,
                                Duration store_clock_offset) {
  must_read_ = false;
  store_clock_offset_ = store_clock_offset;
  if (confirmed_at) {
    confirmation_time_ = confirmed_at;
  }
}

void RequestScheduler::on_heartbeat() {
  failure_count_ = 0;
  const LocalTime min_heartbeat_time = get_confirmation_time() + get_min_heartbeat_interval();
  if (heartbeat_time_ >= min_heartbeat_time) {
    return;
  }
  // Align heartbeats to time slots of the store's clock. The server then handles them in small
  // batches with warm caches, which takes much less CPU time. The random choice of slot spreads out
  // nodes that reconnected together. The last slot ends before the full interval, so that an
  // unresponsive node's keys are taken over within 13/12 of a lease.
  const Duration slot_duration = timing_.get_heartbeat_interval() / 25;
  const Duration store_time =
      std::chrono::abs(min_heartbeat_time.time_since_epoch() + store_clock_offset_);
  const auto skipped_slot_count =
      static_cast<Duration::rep>(random_.draw_bits() % heartbeat_slot_count);
  heartbeat_time_ = min_heartbeat_time + (slot_duration - store_time % slot_duration) +
                    skipped_slot_count * slot_duration;
}

Duration RequestScheduler::on_failure(LocalTime now) {
  const Duration backoff = random_.draw_duration(timing_.get_max_backoff(++failure_count_));
  retry_time_ = now + backoff;
  must_read_ = true;
  confirmation_time_.reset();
  return backoff;
}

}  // namespace hashring
