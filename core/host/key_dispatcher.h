#pragma once

#include <hashring/host.h>
#include <hashring/log.h>
#include <hashring/work_plugin.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "host/key_states.h"
#include "host/key_table.h"
#include "host/retry_state.h"
#include "host/work_queue.h"
#include "util/release_guard.h"

namespace hashring {

/// Selects the plugin callback that stops a key: `on_released` or `on_lost`.
enum class StopCause : std::uint8_t { released, lost };

/// Translates changes of the node's claims and of the key list into calls to a work plugin. Only
/// the work thread may use it. Exceptions from the plugin propagate, except from `on_acquired`.
class KeyDispatcher {
 public:
  /// Returns whether the node owns `key` at the time of the call.
  using OwnershipPredicate = std::function<bool(std::string_view key)>;

  /// A `max_keys` of 0 means no limit.
  KeyDispatcher(WorkPlugin& plugin, WorkQueue& queue, OwnershipPredicate owns_key,
                std::uint64_t max_keys, Logger log);

  /// Queues the keys of `claims`. `dispatch_batch` starts them.
  void acquire_claims(std::span<const Claim> claims);

  /// Stops the keys of `claims`, which must be sorted. Consumes `guards[i]`, and keeps a copy of it
  /// until every key of `claims[i]` has stopped.
  void release_claims(std::span<const Claim> claims, std::span<ReleaseGuard> guards,
                      StopCause cause);

  /// Switches to `new_table`, and stops the keys that it lacks. Keeps a copy of `guard` until they
  /// have stopped. `new_indices` is the result of the current table's `map_indices_to`.
  void replace_table(std::shared_ptr<const KeyTable> new_table,
                     std::span<const KeyIndex> new_indices, const ReleaseGuard& guard);

  /// These implement `WorkHost::fail`, `WorkHost::fail_all` and `WorkHost::running`.
  void fail_key(Point point, std::string_view key, std::string_view reason);
  void fail_all_keys(std::string_view reason);
  std::vector<std::string> get_running_keys(std::size_t max_count) const;

  /// Processes completed releases, and starts one batch of keys. The batch ends early if an item
  /// arrives in the queue. Returns the time at which to call this again if none arrives.
  std::optional<LocalTime> dispatch_batch(LocalTime now);

  HostStats get_stats() const;
  /// Returns the text for the watchdog's error message, which names one stopping key.
  std::string describe_pending_releases() const;

 private:
  /// The record of a key whose `Release` exists. The key may have been removed from the table.
  struct ReleaseSlot {
    bool in_use = false;
    Point point = 0;
    /// `no_key` if the table no longer has the key, whose text is then in `removed_key`.
    KeyIndex index = no_key;
    std::string removed_key{};
    /// Set if the key stops because it was removed from the list.
    ReleaseGuard removal_guard{};
    /// Set if the key's range is being handed over.
    ReleaseGuard handover_guard{};
  };

  /// Returns the claim that contains `point`, or null.
  const Claim* find_claim(Point point) const;
  /// Removes `range` from `claims_`, and splits any claim that it covers only in part.
  void erase_claimed_range(Range range);
  void queue_keys(Range range);
  void remap_retries(std::span<const KeyIndex> new_indices);
  void start_key(KeyIndex index);
  void stop_key(KeyIndex index, ReleaseSlot release, StopCause cause);
  void flush_batch(bool has_more);
  void process_completed_releases();
  /// Moves keys to `ready`: those whose retry time has come, and then waiting ones.
  void admit_keys(LocalTime now);
  void schedule_retry(KeyIndex index, std::string_view reason);
  void log_waiting_keys();
  std::string_view get_key(const ReleaseSlot& slot) const;
  std::size_t count_stopping_keys() const { return slots_.size() - free_slots_.size(); }
  std::uint64_t count_admitted_keys() const;

  WorkPlugin& plugin_;
  WorkQueue& queue_;
  const OwnershipPredicate owns_key_;
  const std::uint64_t max_keys_;
  const Logger log_;

  std::shared_ptr<const KeyTable> table_ = std::make_shared<KeyTable>();
  KeyStates states_;
  /// The map's key is the last point of the claim's range.
  std::map<Point, Claim> claims_;
  /// Each `Release` carries an index into `slots_`.
  std::vector<ReleaseSlot> slots_;
  std::vector<std::uint32_t> free_slots_;

  /// Has an entry for each key that has failed since the node acquired its range.
  std::map<KeyIndex, RetryState> key_retry_states_;
  std::set<std::pair<LocalTime, KeyIndex>> scheduled_retries_;
  RetryState plugin_retry_state_;
  /// No key starts before this time.
  LocalTime paused_until_{};
  std::uint64_t restart_count_ = 0;

  /// The number of plugin calls since the last flush.
  std::size_t batch_size_ = 0;
  bool last_flush_had_more_ = false;

  KeyIndex logged_waiting_count_ = 0;
  LocalTime next_failure_log_time_{};
  std::uint64_t suppressed_failure_count_ = 0;
};

}  // namespace hashring
