#pragma once

#include <hashring/store.h>

#include <optional>
#include <string>

#include "protocol/random_source.h"
#include "protocol/records.h"
#include "protocol/timing.h"

namespace hashring {

/// Tracks a node's own member id, renewal sequence numbers and ownership deadline.
class Membership {
 public:
  enum class State : std::uint8_t {
    not_joined,
    joined,
    /// A member of an earlier epoch that has not resumed in the current one.
    awaiting_resume,
  };

  /// `process` is `host:pid`.
  Membership(std::string process, Timing timing, std::uint64_t seed);

  const MemberId& get_id() const { return id_; }
  State get_state() const { return state_; }
  /// Returns when the node's ownership ends unless it renews, or `std::nullopt` if it has no lease.
  std::optional<LocalTime> get_deadline() const { return deadline_; }
  bool has_ever_joined() const { return has_ever_joined_; }
  /// Returns whether the node must erase its record before it exits: the store has one, or a write
  /// in flight may create one.
  bool is_leave_pending() const { return leave_pending_; }

  /// Returns the request for `action`. Every action except `check` increments the sequence number.
  LeaseRequest make_lease_request(LeaseRequest::Action action);

  /// Records that the renewal with `sequence` succeeded, on a server that was the primary at
  /// `confirmed_at`.
  void on_renewed(std::uint64_t sequence, LocalTime confirmed_at);
  void on_lease_expired() { deadline_.reset(); }
  void on_new_epoch();
  /// Records that the store has applied a resume whose reply was lost.
  void on_resume_found() { state_ = State::joined; }
  /// Records that the store no longer has the member's record. The id does not change.
  void on_record_erased();
  /// Replaces the id with a new random one.
  void generate_id();

 private:
  std::string process_;
  Timing timing_;
  RandomSource random_;
  MemberId id_;
  State state_ = State::not_joined;
  std::uint64_t sequence_ = 0;
  std::uint64_t acknowledged_sequence_ = 0;
  std::optional<LocalTime> deadline_;
  bool has_ever_joined_ = false;
  bool leave_pending_ = false;
};

}  // namespace hashring
