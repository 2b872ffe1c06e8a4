#include "protocol/membership.h"

#include <fmt/format.h>

namespace hashring {

Membership::Membership(std::string process, Timing timing, std::uint64_t seed)
    : process_(std::move(process)), timing_(timing), random_(seed) {
  generate_id();
}

LeaseRequest Membership::make_lease_request(LeaseRequest::Action action) {
  if (action != LeaseRequest::Action::check) {
    ++sequence_;
    leave_pending_ = true;
  }
  return {id_, action, timing_.lease, sequence_, acknowledged_sequence_};
}

void Membership::on_renewed(std::uint64_t sequence, LocalTime confirmed_at) {
  state_ = State::joined;
  has_ever_joined_ = true;
  acknowledged_sequence_ = sequence;
  // Both the renewal and any failover happened after `confirmed_at`, so no other node can have
  // started to count this lease earlier.
  deadline_ = confirmed_at + timing_.get_ownership_timeout();
}

void Membership::on_new_epoch() {
  if (state_ == State::joined) {
    state_ = State::awaiting_resume;
  } else if (state_ == State::not_joined) {
    leave_pending_ = false;
  }
}

void Membership::on_record_erased() {
  state_ = State::not_joined;
  acknowledged_sequence_ = 0;
  deadline_.reset();
  leave_pending_ = false;
}

void Membership::generate_id() {
  id_ = fmt::format("{}:{:08x}", process_, static_cast<std::uint32_t>(random_.draw_bits()));
}

}  // namespace hashring
