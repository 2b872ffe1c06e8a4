#include "host/key_dispatcher.h"

#include <fmt/format.h>
#include <hashring/settings.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "util/exceptions.h"

namespace hashring {
namespace {

constexpr std::size_t max_batch_size = 1024;
constexpr Duration min_failure_log_interval = std::chrono::milliseconds(200);

}  // namespace

KeyDispatcher::KeyDispatcher(WorkPlugin& plugin, WorkQueue& queue, OwnershipPredicate owns_key,
                             std::uint64_t max_keys, Logger log)
    : plugin_(plugin),
      queue_(queue),
      owns_key_(std::move(owns_key)),
      max_keys_(max_keys == 0 ? std::numeric_limits<std::uint64_t>::max() : max_keys),
      log_(std::move(log)) {}

void KeyDispatcher::acquire_claims(std::span<const Claim> claims) {
  for (const Claim& claim : claims) {
    claims_.emplace(claim.range.last, claim);
    queue_keys(claim.range);
  }
}

void KeyDispatcher::release_claims(std::span<const Claim> claims, std::span<ReleaseGuard> guards,
                                   StopCause cause) {
  // A key that is already stopping, because it was removed from the list, also delays the handover.
  for (ReleaseSlot& slot : slots_) {
    const auto claim = std::ranges::lower_bound(
        claims, slot.point, {}, [](const Claim& candidate) { return candidate.range.last; });
    if (slot.in_use && claim != claims.end() && claim->range.contains(slot.point)) {
      slot.handover_guard = guards[static_cast<std::size_t>(claim - claims.begin())];
    }
  }
  for (std::size_t i = 0; i < claims.size(); ++i) {
    const auto [begin, end] = table_->find_index_range(claims[i].range);
    for (KeyIndex index = begin; index < end; ++index) {
      if (states_[index] == KeyState::running) {
        stop_key(index, {.handover_guard = guards[i]}, cause);
      }
    }
    for (KeyIndex index = begin; index < end; ++index) {
      if (states_[index] != KeyState::stopping) {
        states_.set_state(index, KeyState::unowned);
      }
    }
    key_retry_states_.erase(key_retry_states_.lower_bound(begin),
                            key_retry_states_.lower_bound(end));
    erase_claimed_range(claims[i].range);
    guards[i].reset();
    flush_batch(true);
  }
}

void KeyDispatcher::replace_table(std::shared_ptr<const KeyTable> new_table,
                                  std::span<const KeyIndex> new_indices,
                                  const ReleaseGuard& guard) {
  for (KeyIndex index = 0; index < table_->size(); ++index) {
    if (new_indices[index] == no_key && states_[index] == KeyState::running) {
      stop_key(index, {.removal_guard = guard}, StopCause::released);
    }
  }
  flush_batch(true);

  KeyStates new_states(new_table->size());
  for (KeyIndex index = 0; index < table_->size(); ++index) {
    if (new_indices[index] != no_key) {
      new_states.set_state(new_indices[index], states_[index]);
    }
  }
  // A stopping key may be in `new_table` without being in `table_`, if it was added again.
  for (ReleaseSlot& slot : slots_) {
    if (slot.in_use) {
      slot.removed_key = std::string(get_key(slot));
      slot.index = new_table->find_index(slot.point, slot.removed_key);
      if (slot.index != no_key) {
        new_states.set_state(slot.index, KeyState::stopping);
      }
    }
  }
  remap_retries(new_indices);
  states_ = std::move(new_states);
  table_ = std::move(new_table);
  for (const auto& [range_last, claim] : claims_) {
    queue_keys(claim.range);
  }
}

void KeyDispatcher::fail_key(Point point, std::string_view key, std::string_view reason) {
  if (const KeyIndex index = table_->find_index(point, key);
      index != no_key && states_[index] == KeyState::running) {
    schedule_retry(index, reason);
  }
}

void KeyDispatcher::fail_all_keys(std::string_view reason) {
  while (states_.count(KeyState::running) > 0) {
    states_.set_state(states_.select_next(KeyState::running), KeyState::ready);
  }
  const LocalTime now = LocalClock::now();
  paused_until_ = plugin_retry_state_.schedule_retry(now, 0);
  ++restart_count_;
  log_.warning(fmt::format("{}; retrying in {}", reason, to_text(paused_until_ - now)));
}

std::vector<std::string> KeyDispatcher::get_running_keys(std::size_t max_count) const {
  std::vector<std::string> keys;
  for (KeyIndex index = states_.find_first(KeyState::running, 0);
       index != no_key && keys.size() < max_count;
       index = states_.find_first(KeyState::running, index + 1)) {
    keys.emplace_back(table_->get_key(index));
  }
  return keys;
}

std::optional<LocalTime> KeyDispatcher::dispatch_batch(LocalTime now) {
  process_completed_releases();
  admit_keys(now);
  while (states_.count(KeyState::ready) > 0 && now >= paused_until_ &&
         batch_size_ < max_batch_size && queue_.empty()) {
    const KeyIndex index = states_.select_next(KeyState::ready);
    if (owns_key_(table_->get_key(index))) {
      start_key(index);
    } else {
      // Either a `release_claims` call is about to be queued, or the lease renewal is late. Check
      // again in 1 ms.
      paused_until_ = now + std::chrono::milliseconds(1);
    }
  }
  const bool has_ready_keys = states_.count(KeyState::ready) > 0;
  flush_batch(has_ready_keys && now >= paused_until_);

  std::optional<LocalTime> wake_time;
  if (has_ready_keys) {
    wake_time = paused_until_;
  } else {
    log_waiting_keys();
  }
  if (!scheduled_retries_.empty()) {
    wake_time = std::min(wake_time.value_or(LocalTime::max()), scheduled_retries_.begin()->first);
  }
  return wake_time;
}

HostStats KeyDispatcher::get_stats() const {
  return {.keys_known = table_->size(),
          .keys_owned = std::uint64_t{states_.count(KeyState::running)} + count_stopping_keys(),
          .keys_waiting = states_.count(KeyState::waiting),
          .worker_restarts = restart_count_};
}

std::string KeyDispatcher::describe_pending_releases() const {
  const auto slot = std::ranges::find_if(slots_, &ReleaseSlot::in_use);
  if (slot == slots_.end()) {
    return "the last release completed after the deadline";
  }
  const std::size_t other_key_count = count_stopping_keys() - 1;
  return fmt::format(
      "the key {}{} still stopping", quote(get_key(*slot)),
      other_key_count == 0 ? " is" : fmt::format(" and {} more are", other_key_count));
}

const Claim* KeyDispatcher::find_claim(Point point) const {
  const auto entry = claims_.lower_bound(point);
  return entry != claims_.end() && entry->second.range.contains(point) ? &entry->second : nullptr;
}

void KeyDispatcher::erase_claimed_range(Range range) {
  auto entry = claims_.lower_bound(range.first);
  while (entry != claims_.end() && entry->second.range.overlaps(range)) {
    const auto [old_range, token] = entry->second;
    entry = claims_.erase(entry);
    if (old_range.first < range.first) {
      claims_.emplace(range.first - 1, Claim{{old_range.first, range.first - 1}, token});
    }
    if (old_range.last > range.last) {
      claims_.emplace(old_range.last, Claim{{range.last + 1, old_range.last}, token});
    }
  }
}

void KeyDispatcher::queue_keys(Range range) {
  const auto [begin, end] = table_->find_index_range(range);
  for (KeyIndex index = begin; index < end; ++index) {
    if (states_[index] == KeyState::unowned) {
      states_.set_state(index, KeyState::waiting);
    }
  }
}

void KeyDispatcher::remap_retries(std::span<const KeyIndex> new_indices) {
  for (const auto& [index, retry_state] : std::exchange(key_retry_states_, {})) {
    if (new_indices[index] != no_key) {
      key_retry_states_.emplace(new_indices[index], retry_state);
    }
  }
  for (const auto& [retry_time, index] : std::exchange(scheduled_retries_, {})) {
    if (new_indices[index] != no_key) {
      scheduled_retries_.emplace(retry_time, new_indices[index]);
    }
  }
}

void KeyDispatcher::start_key(KeyIndex index) {
  ++batch_size_;
  try {
    plugin_.on_acquired({table_->get_key(index), find_claim(table_->get_point(index))->token});
    states_.set_state(index, KeyState::running);
  } catch (...) {
    schedule_retry(index, get_exception_message());
  }
}

void KeyDispatcher::stop_key(KeyIndex index, ReleaseSlot release, StopCause cause) {
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<std::uint32_t>(slots_.size()));
    slots_.emplace_back();
  }
  const std::uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  release.in_use = true;
  release.point = table_->get_point(index);
  release.index = index;
  slots_[slot] = std::move(release);
  states_.set_state(index, KeyState::stopping);

  const Job job{table_->get_key(index), find_claim(table_->get_point(index))->token};
  if (cause == StopCause::lost) {
    plugin_.on_lost(job, queue_.make_release(slot));
  } else {
    plugin_.on_released(job, queue_.make_release(slot));
  }
  if (++batch_size_ >= max_batch_size) {
    flush_batch(true);
  }
}

void KeyDispatcher::flush_batch(bool has_more) {
  // After `flush(true)` the plugin expects a `flush(false)`, even if no call comes between them.
  if (batch_size_ > 0 || (last_flush_had_more_ && !has_more)) {
    batch_size_ = 0;
    last_flush_had_more_ = has_more;
    plugin_.flush(has_more);
  }
  if (has_more) {
    process_completed_releases();
  }
}

// This must run only between batches, because a plugin may defer part of a release to its `flush`.
void KeyDispatcher::process_completed_releases() {
  for (const std::uint32_t slot : queue_.take_completed_slots()) {
    const ReleaseSlot release = std::exchange(slots_[slot], {});
    free_slots_.push_back(slot);
    if (release.index != no_key) {
      const bool is_claimed = find_claim(release.point) != nullptr;
      states_.set_state(release.index, is_claimed ? KeyState::waiting : KeyState::unowned);
    }
  }
  // Frees the memory that a large handover allocated.
  if (count_stopping_keys() == 0 && slots_.size() > max_batch_size) {
    slots_ = std::vector<ReleaseSlot>();
    free_slots_ = std::vector<std::uint32_t>();
  }
}

void KeyDispatcher::admit_keys(LocalTime now) {
  while (!scheduled_retries_.empty() && scheduled_retries_.begin()->first <= now) {
    const KeyIndex index = scheduled_retries_.extract(scheduled_retries_.begin()).value().second;
    if (states_[index] == KeyState::backing_off) {
      states_.set_state(index, KeyState::ready);
      ++restart_count_;
    }
  }
  while (states_.count(KeyState::waiting) > 0 && count_admitted_keys() < max_keys_) {
    states_.set_state(states_.select_next(KeyState::waiting), KeyState::ready);
  }
}

void KeyDispatcher::schedule_retry(KeyIndex index, std::string_view reason) {
  const LocalTime now = LocalClock::now();
  const double jitter = static_cast<double>(table_->get_point(index) % 256) / 256;
  const LocalTime retry_time = key_retry_states_[index].schedule_retry(now, jitter);
  states_.set_state(index, KeyState::backing_off);
  scheduled_retries_.emplace(retry_time, index);

  // The warning is rate-limited, because one cause may fail every key.
  if (now < next_failure_log_time_) {
    ++suppressed_failure_count_;
    return;
  }
  next_failure_log_time_ = now + min_failure_log_interval;
  const std::uint64_t suppressed_count = std::exchange(suppressed_failure_count_, 0);
  log_.warning(fmt::format(
      "the key {} failed: {}; retrying in {}{}", quote(table_->get_key(index)), reason,
      to_text(retry_time - now),
      suppressed_count == 0 ? "" : fmt::format(" ({} failures not logged)", suppressed_count)));
}

void KeyDispatcher::log_waiting_keys() {
  // The count is transient while keys are stopping, because they are about to free capacity.
  const KeyIndex waiting_count = states_.count(KeyState::waiting);
  if (count_stopping_keys() > 0 ||
      std::exchange(logged_waiting_count_, waiting_count) == waiting_count) {
    return;
  }
  if (waiting_count == 0) {
    log_.info("no keys are waiting for capacity");
  } else {
    log_.warning(fmt::format("{} {} waiting for capacity: this node has reached max-keys ({})",
                             waiting_count, waiting_count == 1 ? "key is" : "keys are", max_keys_));
  }
}

std::string_view KeyDispatcher::get_key(const ReleaseSlot& slot) const {
  return slot.index == no_key ? slot.removed_key : table_->get_key(slot.index);
}

std::uint64_t KeyDispatcher::count_admitted_keys() const {
  return std::uint64_t{states_.count(KeyState::ready)} + states_.count(KeyState::running) +
         states_.count(KeyState::backing_off) + count_stopping_keys();
}

}  // namespace hashring
