// The part of `NodeProtocol` that updates the lease and the claims as the ring changes.

#include "protocol/node_protocol.h"

#include <fmt/format.h>
#include <hashring/settings.h>

#include <algorithm>

#include "ring/ranges.h"

namespace hashring {
namespace {

/// Defers the policy until a handover has finished, so that one evaluation covers all its changes.
constexpr Duration evaluation_delay = std::chrono::milliseconds(10);
constexpr unsigned max_join_conflicts = 2;

}  // namespace

NodeProtocol::NodeProtocol(Config config)
    : config_(std::move(config)),
      timing_{config_.lease},
      random_(config_.seed),
      membership_(config_.process, timing_, random_.draw_bits()),
      request_scheduler_(timing_, random_.draw_bits()),
      recovery_(config_.lease, config_.recovery_wait),
      placement_(random_.draw_bits()) {}

void NodeProtocol::on_placement(PlacementResult result, LocalTime now) {
  const MemberRecord* self = cache_.find_member(membership_.get_id());
  if (membership_.get_state() == Membership::State::joined && self != nullptr &&
      result.points == self->points) {
    result.points.reset();
  }
  placement_.on_result(std::move(result), now);
}

void NodeProtocol::on_drained(Range range, LocalTime now) {
  claims_.mark_drained(range, now);
  claims_stale_ = true;
}

void NodeProtocol::on_crash_proven(const MemberId& member) {
  if (cache_.find_member(member) != nullptr) {
    crashed_members_.insert(member);
  }
}

void NodeProtocol::set_workload(std::shared_ptr<const Workload> workload) {
  placement_.set_workload(std::move(workload));
  applied_layout_revision_.reset();
}

void NodeProtocol::stop(LocalTime now) {
  stop_time_ = stop_time_.value_or(now);
  claims_stale_ = true;
  request_scheduler_.cancel_backoff();
  placement_.cancel();
}

ProtocolOutput NodeProtocol::advance(LocalTime now) {
  check_deadline(now);
  if (cache_.is_verified() && layout_ != cache_.get_layout()) {
    layout_ = cache_.get_layout();
    if (applied_layout_revision_ && can_change_claims()) {
      apply_layout(now);
    } else {
      applied_layout_revision_.reset();
    }
  }
  if (can_change_claims() && applied_layout_revision_ != cache_.get_layout_revision()) {
    apply_layout(now);
  }
  if (can_join() && !pending_request_) {
    prepare_join();
  }
  if (claims_stale_ && (can_change_claims() || is_stopping())) {
    update_claims(now);
  }
  if (waiting_claims_stale_ && can_change_claims()) {
    activate_unblocked_claims(now);
  }
  return std::exchange(output_, {});
}

bool NodeProtocol::can_change_claims() const {
  return membership_.get_state() == Membership::State::joined && get_deadline() &&
         cache_.is_verified() && !is_stopping();
}

void NodeProtocol::apply_layout(LocalTime now) {
  const Revision revision = cache_.get_layout_revision();
  const bool is_same_revision = std::exchange(applied_layout_revision_, revision) == revision;
  const std::vector<Peer>& peers = layout_->peers;
  const auto self = std::ranges::partition_point(peers, [&](const Peer& peer) {
    return !peer.legacy && peer.name.id() < membership_.get_id();
  });
  const auto self_index = static_cast<std::uint32_t>(self - peers.begin());
  std::vector<Range> assigned = layout_->ring.ranges(self_index);
  claims_stale_ = claims_stale_ || !is_same_revision || assigned != assigned_ranges_;
  assigned_ranges_ = std::move(assigned);
  if (self->weight > 0 && config_.weight > 0) {
    // With a workload, the metadata depends on the node's keys. Compute it immediately, so that the
    // write that changes the claims can include it.
    const bool is_urgent =
        assigned_ranges_.empty() || (!is_same_revision && placement_.has_workload());
    placement_.schedule_evaluation(layout_, revision, self_index,
                                   is_urgent ? now : now + evaluation_delay);
  } else {
    placement_.cancel();
  }
}

void NodeProtocol::prepare_join() {
  const Revision revision = cache_.get_layout_revision();
  if (const auto& proposal = placement_.get_proposal();
      proposal && proposal->layout_revision != revision) {
    placement_.cancel();
    ++join_conflict_count_;
  }
  if (!placement_.is_busy() && config_.weight > 0 && join_conflict_count_ < max_join_conflicts &&
      cache_.find_member(membership_.get_id()) == nullptr) {
    placement_.schedule_join(layout_, revision,
                             {NodeName(membership_.get_id()), config_.weight, config_.max_keys});
  }
}

void NodeProtocol::update_claims(LocalTime now) {
  claims_stale_ = false;
  const std::vector<Claim> released =
      claims_.set_assigned_ranges(is_stopping() ? std::span<const Range>() : assigned_ranges_, now);
  log_claims("releasing", released);
  output_.released.append_range(released);
}

void NodeProtocol::activate_unblocked_claims(LocalTime now) {
  waiting_claims_stale_ = false;
  const std::vector<Claim> waiting = claims_.get_claims_in_state(ClaimTracker::State::waiting);
  if (waiting.empty() || !history_check_.has_passed()) {
    return;
  }
  // The cache is at least as recent as each waiting claim, because the reply that assigned the
  // claim's token also updated the cache to that revision.
  std::vector<Range> unblocked;
  for (const OldestClaim& oldest :
       find_oldest_claims(cache_.get_members(), get_covered_ranges(waiting))) {
    if (*oldest.member == membership_.get_id()) {
      append_merged(unblocked, oldest.range);
    }
  }
  const std::vector<Claim> acquired = claims_.activate_claims(unblocked, now);
  log_claims("acquired", acquired);
  output_.acquired = !acquired.empty();
}

void NodeProtocol::check_deadline(LocalTime now) {
  if (const auto deadline = get_deadline(); deadline && now >= *deadline) {
    expire_lease(fmt::format("the lease expired {} ago: {}", to_text(now - *deadline),
                             request_scheduler_.get_failure_count() > 0
                                 ? last_error_message_
                                 : "no heartbeat got a reply, or this process was suspended"),
                 now);
  }
}

void NodeProtocol::expire_lease(const std::string& cause, LocalTime now) {
  if (!get_deadline()) {
    return;
  }
  config_.log.error("this node lost ownership of its keys because " + cause);
  lease_loss_logged_ = true;
  ++counters_.leases_lost;
  membership_.on_lease_expired();
  output_.lease_expired = true;
  output_.lost.append_range(claims_.set_assigned_ranges({}, now));
  // The samples may be invalid, because the ring may have moved to another server. After a store
  // outage, discarding them also prevents the first node that reconnects from expiring all the
  // others.
  expiry_.reset();
  placement_.cancel();
  applied_layout_revision_.reset();
}

void NodeProtocol::reset_membership(const std::string& cause, LocalTime now) {
  // A member that missed a recovery while it had no claims has lost no keys, so it keeps its id.
  if (!claims_.empty() || membership_.get_state() != Membership::State::awaiting_resume ||
      !cache_.is_verified()) {
    expire_lease(cause, now);
    membership_.generate_id();
  }
  membership_.on_record_erased();
  claims_.orphan_claims();
  history_check_.reset();
  placement_.cancel();
  join_conflict_count_ = 0;
}

bool NodeProtocol::is_settled() const {
  if (!can_change_claims() || !applied_layout_revision_) {
    return false;
  }
  const bool is_placement_pending =
      cache_.find_member(membership_.get_id())->points.empty() &&
      (placement_.is_busy() || (pending_request_ && pending_request_->places_points));
  return !is_placement_pending && get_covered_ranges(get_active_claims()) == assigned_ranges_;
}

bool NodeProtocol::is_finished() const {
  return is_stopping() && claims_.empty() && !membership_.is_leave_pending();
}

NodeStats NodeProtocol::get_stats(LocalTime now) const {
  NodeStats stats = counters_;
  stats.recovering = cache_.is_recovering();
  stats.stopping = is_stopping();
  stats.weight = config_.weight;
  stats.acquisitions = claims_.get_acquisition_times();
  stats.releases = claims_.get_release_times();
  if (const auto deadline = get_deadline(); deadline && now < *deadline) {
    stats.member = membership_.get_id();
    stats.settled = is_settled();
    stats.share = get_ring_share(get_active_claims());
    stats.waiting_ranges = claims_.get_claims_in_state(ClaimTracker::State::waiting).size();
    stats.lease_left = *deadline - now;
  }
  return stats;
}

void NodeProtocol::log_claims(std::string_view action, const std::vector<Claim>& claims) const {
  if (claims.empty()) {
    return;
  }
  const auto& [member, change] = cache_.get_last_layout_change();
  const bool is_self = is_stopping() || member == membership_.get_id();
  config_.log.info(fmt::format("{} {:.2f}% of the ring in {} range{}: {} {}", action,
                               100 * get_ring_share(claims), claims.size(),
                               claims.size() == 1 ? "" : "s", is_self ? "this node" : member,
                               is_stopping() ? "is stopping" : change));
}

}  // namespace hashring
