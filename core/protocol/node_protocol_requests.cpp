// The part of `NodeProtocol` that schedules and builds store requests.

#include <algorithm>
#include <ranges>

#include "protocol/mirror_points.h"
#include "protocol/node_protocol.h"
#include "protocol/record_codec.h"
#include "protocol/transactions.h"

namespace hashring {
namespace {

using namespace std::chrono_literals;
using LeaseAction = LeaseRequest::Action;
using MembershipState = Membership::State;

constexpr LocalTime immediately{};
constexpr LocalTime never = LocalTime::max();

/// New metadata is usually followed by a change of claims. This delay lets one write include both.
constexpr Duration metadata_write_delay = 50ms;
/// If all work stops within this delay, the node leaves without first writing `stopping`.
constexpr Duration stopping_write_delay = 2ms;
/// The number of members that sample the renewal counter as often as the ring's shortest lease
/// requires.
constexpr std::size_t sampling_member_count = 8;

LocalTime get_due_time(bool is_due) { return is_due ? immediately : never; }

}  // namespace

LocalTime NodeProtocol::get_next_request_time() const {
  if (pending_request_ || is_finished() || (join_error_ && !is_stopping())) {
    return never;
  }
  LocalTime time = never;
  for (const RequestKind kind : request_kinds) {
    time = std::min(time, get_request_time(kind));
  }
  return std::max(time, request_scheduler_.get_retry_time());
}

LocalTime NodeProtocol::get_request_time(RequestKind kind) const {
  if (request_scheduler_.must_read() || !cache_.is_consistent()) {
    return get_due_time(kind == RequestKind::read);
  }
  const MembershipState state = membership_.get_state();
  switch (kind) {
    case RequestKind::leave:
      return get_due_time(claims_.empty() && (is_stopping() || is_too_late_to_resume()));
    case RequestKind::resume:
      return get_due_time(state == MembershipState::awaiting_resume && !is_too_late_to_resume());
    case RequestKind::renew:
      return state == MembershipState::joined
                 ? std::min(request_scheduler_.get_heartbeat_time(), get_record_write_time())
                 : never;
    case RequestKind::verify:
      return cache_.is_verified() ? never : recovery_.get_verification_time();
    case RequestKind::remove:
      return cache_.is_verified() ? get_removal_time() : never;
    case RequestKind::join:
      return get_due_time(can_join() && subscribed_ &&
                          (placement_.get_proposal() || !placement_.is_busy()));
    case RequestKind::read:
      return get_read_time();
  }
  std::unreachable();
}

LocalTime NodeProtocol::get_record_write_time() const {
  // A resumed record must not change until the epoch is verified, because the other nodes use its
  // claims to decide on verification.
  if (!cache_.is_verified()) {
    return never;
  }
  const MemberRecord& stored_record = *cache_.find_member(membership_.get_id());
  const bool is_mirror_stale = mirror_points_.size() > stored_record.points.size() &&
                               claims_.get_claims_in_state(ClaimTracker::State::draining).empty();
  if (write_unconfirmed_ || claims_.has_unwritten_changes() || placement_.get_proposal() ||
      is_mirror_stale || stored_record.weight_revision != weight_revision_ ||
      (config_.weight == 0 && !stored_record.points.empty())) {
    return immediately;
  }
  LocalTime time = history_check_.get_acknowledgement_time();
  if (stop_time_ && !stored_record.stopping) {
    time = std::min(time, *stop_time_ + stopping_write_delay);
  }
  if (stored_record.metadata != placement_.get_metadata()) {
    time = std::min(time, placement_.get_metadata_change_time() + metadata_write_delay);
  }
  return time;
}

LocalTime NodeProtocol::get_removal_time() const {
  if (!crashed_members_.empty()) {
    return immediately;
  }
  const LocalTime time = std::max(expiry_.get_next_expiry_time(cache_), get_min_expiry_time());
  return time == never ? never : time + expiry_jitter_;
}

// Returns the time before which this node must not expire any member. Until the history check has
// passed, the store may be a rolled-back copy. That copy may list a member with a short lease whose
// ranges now belong to a member with a long lease.
LocalTime NodeProtocol::get_min_expiry_time() const {
  const LocalTime first_sample = expiry_.get_first_sample_time();
  return history_check_.has_passed() || first_sample == never
             ? first_sample
             : first_sample + Timing{config_.recovery_wait}.get_min_expiry_age();
}

LocalTime NodeProtocol::get_read_time() const {
  LocalTime time = request_scheduler_.get_refresh_time();
  if (!has_lease_to_renew()) {
    time = std::min(time, request_scheduler_.get_heartbeat_time());
  }
  if (!cache_.is_verified() || cache_.get_members().empty()) {
    return time;
  }
  const Duration shortest_lease = cache_.get_lease_durations().front();
  if (shortest_lease < config_.lease &&
      std::ranges::contains(
          cache_.get_members() | std::views::keys | std::views::take(sampling_member_count),
          membership_.get_id())) {
    time = std::min(time, expiry_.get_last_sample_time() + shortest_lease / 7);
  }
  return time;
}

// A member whose lease has expired must not resume, because another member may have acquired its
// ranges since.
bool NodeProtocol::is_too_late_to_resume() const {
  return membership_.get_state() == MembershipState::awaiting_resume && !get_deadline();
}

bool NodeProtocol::has_lease_to_renew() const {
  return membership_.get_state() != MembershipState::not_joined && !is_too_late_to_resume();
}

bool NodeProtocol::has_hasher_mismatch() const {
  return !cache_.get_hasher().empty() && cache_.get_hasher() != config_.hasher;
}

bool NodeProtocol::can_join() const {
  return membership_.get_state() == MembershipState::not_joined && cache_.is_verified() &&
         !is_stopping() && !has_hasher_mismatch() && !join_error_;
}

NodeProtocol::RequestKind NodeProtocol::choose_request_kind(LocalTime now) const {
  const auto is_due = [&](RequestKind kind) { return get_request_time(kind) <= now; };
  const RequestKind first_due_kind = *std::ranges::find_if(request_kinds, is_due);
  // On a slow link a renewal is always due, and would starve verifications and removals.
  if (first_due_kind == RequestKind::renew && last_request_kind_ == RequestKind::renew) {
    for (const RequestKind kind : {RequestKind::verify, RequestKind::remove}) {
      if (is_due(kind)) {
        return kind;
      }
    }
  }
  return first_due_kind;
}

std::optional<StoreRequest> NodeProtocol::take_request(LocalTime now) {
  if (now < get_next_request_time()) {
    return std::nullopt;
  }
  const RequestKind kind = last_request_kind_ = choose_request_kind(now);
  pending_request_ = {.kind = kind, .sent_at = now, .member = membership_.get_id()};
  request_scheduler_.on_request_sent();

  // The first request is read-only, so that a node that is incompatible with the ring changes
  // nothing.
  StoreRequest request{.read_only = !initial_read_done_};
  Query& query = request.transaction.query = cache_.make_query();
  query.all_leases = request.read_only || has_hasher_mismatch();
  query.lease_filters = expiry_.make_filters(cache_, now);
  // A member that appears expired on a former primary may have resumed on the new one.
  query.confirm_primary =
      request_scheduler_.must_confirm_primary(now) || kind == RequestKind::remove;
  pending_request_->query = query;
  build_transaction(request.transaction, now);
  if (!request.transaction.lease) {
    request.transaction.lease = membership_.make_lease_request(LeaseAction::check);
  }
  pending_request_->sequence = request.transaction.lease->sequence;
  return request;
}

void NodeProtocol::build_transaction(Transaction& transaction, LocalTime now) {
  switch (pending_request_->kind) {
    case RequestKind::leave:
      return build_leave(transaction);
    case RequestKind::resume:
      return build_resume(transaction);
    case RequestKind::renew:
      return build_renewal(transaction, now);
    case RequestKind::verify:
      return add_verification(transaction, cache_);
    case RequestKind::remove:
      return build_removal(transaction, now);
    case RequestKind::join:
      return build_join(transaction);
    case RequestKind::read:
      return;
  }
}

void NodeProtocol::build_leave(Transaction& transaction) {
  const MemberId& id = membership_.get_id();
  if (cache_.is_verified()) {
    add_removal(transaction, cache_, id, reason_left);
    return;
  }
  const MemberRecord* resumed_record = cache_.find_member(id);
  add_departure(
      transaction, cache_, id,
      {.epoch = cache_.get_cursor().epoch,
       .had_lease = resumed_record != nullptr || get_deadline(),
       .members_digest = recovery_.get_members_digest(),
       .longest_lease = recovery_.get_longest_lease(),
       .claims = resumed_record != nullptr ? resumed_record->claims : std::vector<Claim>()});
}

void NodeProtocol::build_join(Transaction& transaction) {
  transaction.lease = membership_.make_lease_request(LeaseAction::create);
  add_join(transaction, cache_);
  join_time_ = pending_request_->sent_at;
  std::vector<Point> points;
  if (const MemberRecord* stored_record = cache_.find_member(membership_.get_id())) {
    points = stored_record->points;  // An earlier join was applied, but its reply was lost.
    require_same_layout(transaction, cache_);
  } else if (auto proposal = placement_.take_proposal()) {
    points = std::move(proposal->points);
    transaction.conditions.push_back({layout_key, proposal->layout_revision});
    // Claiming with the join saves a round trip.
    claims_.set_assigned_ranges(layout_->ring.ranges_if_added(points), pending_request_->sent_at);
  }
  pending_request_->places_points = true;
  add_own_record(transaction, make_record(std::move(points), nullptr), nullptr);
}

void NodeProtocol::build_resume(Transaction& transaction) {
  transaction.lease = membership_.make_lease_request(LeaseAction::create);
  add_resume(transaction, cache_, membership_.get_id());
  const MemberRecord* base = cache_.find_previous_record(membership_.get_id());
  MemberRecord record = make_record(base != nullptr ? base->points : mirror_points_, base);
  record.members_digest = recovery_.get_members_digest();
  record.longest_lease = recovery_.get_longest_lease();
  add_own_record(transaction, record, base);
}

void NodeProtocol::build_renewal(Transaction& transaction, LocalTime now) {
  transaction.lease = membership_.make_lease_request(LeaseAction::renew);
  if (get_record_write_time() > now) {
    return;
  }
  const MemberRecord* stored_record = cache_.find_member(membership_.get_id());
  std::vector<Point> points =
      is_stopping() || config_.weight == 0 ? std::vector<Point>() : stored_record->points;
  if (auto proposal = placement_.take_proposal();
      proposal && proposal->layout_revision == cache_.get_layout_revision()) {
    points = std::move(proposal->points);
    pending_request_->places_points = true;
    require_same_layout(transaction, cache_);
  }
  // An unconfirmed write may have changed the points.
  if (points != stored_record->points || write_unconfirmed_) {
    add_layout_change(transaction);
  }
  MemberRecord record = make_record(std::move(points), stored_record);
  if (history_check_.must_acknowledge()) {
    record.acknowledged_revision = cache_.get_cursor().revision;
  }
  add_own_record(transaction, record, stored_record);
}

void NodeProtocol::build_removal(Transaction& transaction, LocalTime now) {
  for (const MemberId& id : crashed_members_) {
    transaction.conditions.push_back({id, cache_.find_member(id)->revision});
    add_removal(transaction, cache_, id, reason_crashed);
  }
  if (now < get_min_expiry_time()) {
    return;
  }
  for (const Condition& condition : expiry_.get_expiry_conditions(cache_, now)) {
    if (!crashed_members_.contains(condition.key)) {
      transaction.conditions.push_back(condition);
      add_removal(transaction, cache_, condition.key, reason_expired);
    }
  }
}

MemberRecord NodeProtocol::make_record(std::vector<Point> points, const MemberRecord* base) {
  return {.lease = config_.lease,
          .hasher = config_.hasher,
          .crash_lock = config_.crash_lock,
          .weight = config_.weight,
          .weight_revision = weight_revision_,
          .max_keys = config_.max_keys,
          .metadata = placement_.get_metadata(),
          .stopping = is_stopping(),
          .join_revision = base != nullptr ? base->join_revision : 0,
          .acknowledged_revision = base != nullptr ? base->acknowledged_revision : 0,
          .points = std::move(points),
          .claims = claims_.prepare_write()};
}

void NodeProtocol::add_own_record(Transaction& transaction, const MemberRecord& record,
                                  const MemberRecord* base) {
  const bool can_patch = base != nullptr && !write_unconfirmed_;
  transaction.writes.push_back({membership_.get_id(), encode_member(record),
                                can_patch ? encode_member_patch(*base, record) : ""});
  pending_request_->writes_record = true;

  std::vector<Point> mirror_points = record.points;
  if (base != nullptr && cache_.has_legacy_nodes()) {
    // The ranges of the points that this write removes begin to drain only after its reply.
    std::vector<Point> old_and_new_points;
    std::ranges::set_union(base->points, record.points, std::back_inserter(old_and_new_points));
    mirror_points =
        compute_mirror_points(old_and_new_points, mirror_points_,
                              claims_.get_claims_in_state(ClaimTracker::State::draining));
  }
  if (mirror_points != mirror_points_ || !can_patch ||
      transaction.lease->action == LeaseAction::create) {
    transaction.lease->mirror_points = mirror_points;
  }
  pending_request_->mirror_points = std::move(mirror_points);
}

}  // namespace hashring
