// The part of `NodeProtocol` that handles the store's replies and pushes.

#include <fmt/format.h>
#include <hashring/settings.h>

#include <algorithm>
#include <ranges>

#include "protocol/node_protocol.h"
#include "util/exceptions.h"

namespace hashring {
namespace {

constexpr std::size_t max_buffered_pushes = 4096;
constexpr Duration expiry_jitter_per_member = std::chrono::microseconds(100);

}  // namespace

void NodeProtocol::on_reply(const CommitResult& result, LocalTime now) {
  // Check first, so that a late renewal cannot extend a deadline that has already passed.
  check_deadline(now);
  const Changes& changes = result.changes;
  if (changes.cursor.epoch != cache_.get_cursor().epoch) {
    enter_epoch(now);
  }
  try {
    cache_.apply_changes(pending_request_->query, changes);
  } catch (const Error&) {
    on_failure(std::current_exception(), now);
    return;
  }
  const PendingRequest request = *std::exchange(pending_request_, std::nullopt);
  counters_.store_latency.add(now - request.sent_at);
  migration_pending_ = false;
  request_scheduler_.on_reply(
      request.query.confirm_primary ? std::optional(request.sent_at) : std::nullopt,
      changes.now.time_since_epoch() - now.time_since_epoch());
  handle_write_result(request, result, now);
  apply_pushes();
  // The initial read is read-only. Only a commit begins an epoch or detects a change of the server,
  // so an unverified ring must be read again with a commit.
  if (!std::exchange(initial_read_done_, true) && !cache_.is_verified()) {
    request_scheduler_.require_read();
  } else if (cache_.is_consistent()) {
    expiry_.on_reply(changes, cache_, membership_.get_id(), now);
    expiry_jitter_ =
        random_.draw_duration(expiry_jitter_per_member * std::ssize(cache_.get_members()));
    if (cache_.is_recovering()) {
      recovery_.on_reply(cache_, changes);
      log_recovery(now);
    }
  }
  on_cache_changed(now);
  schedule_legacy_expiry(changes, now);
  check_hasher(request, changes);
  check_deadline(now);
}

void NodeProtocol::on_failure(const std::exception_ptr& error, LocalTime now) {
  const PendingRequest request = *std::exchange(pending_request_, std::nullopt);
  revert_prepared_write(request);
  write_unconfirmed_ = write_unconfirmed_ || request.writes_record;
  buffered_pushes_.clear();
  const bool was_migration_pending = std::exchange(migration_pending_, false);
  bool is_permanent = false;
  try {
    std::rethrow_exception(error);
  } catch (const MigrationPending& pending) {
    migration_pending_ = true;
    last_error_message_ = pending.what();
  } catch (const ConfigError& config_error) {
    is_permanent = true;
    last_error_message_ = config_error.what();
  } catch (...) {
    last_error_message_ = get_exception_message();
  }
  if (migration_pending_) {
    request_scheduler_.on_heartbeat();  // Resets the backoff to its minimum.
  } else {
    ++counters_.store_errors;
  }
  const Duration backoff = request_scheduler_.on_failure(now);
  if (migration_pending_) {
    if (!was_migration_pending) {
      config_.log.warning("waiting to join: " + last_error_message_);
    }
  } else if (membership_.has_ever_joined() ||
             (!is_permanent && (was_migration_pending || retries_failures()))) {
    migration_pending_ = was_migration_pending;
    config_.log.warning(fmt::format("{}; retrying in {}", last_error_message_, to_text(backoff)));
  } else if (!join_error_) {
    join_error_ = error;
  }
}

bool NodeProtocol::retries_failures() const {
  return membership_.has_ever_joined() || cache_.is_recovering() || migration_pending_;
}

void NodeProtocol::on_subscribed() {
  // Refresh the cache, since pushes may have been missed. The first subscription needs no refresh,
  // because the reply to the join includes those changes.
  if (subscribed_ || cache_.is_recovering()) {
    request_scheduler_.schedule_refresh({});
    request_scheduler_.cancel_backoff();
  }
  subscribed_ = true;
}

void NodeProtocol::on_subscription_failure(const std::exception_ptr& error) {
  if (!retries_failures() && !join_error_) {
    join_error_ = error;
  }
  // The cause may be a restart of the store, which the node must detect soon.
  request_scheduler_.schedule_refresh({});
}

void NodeProtocol::on_deltas(std::vector<Delta> deltas, LocalTime now) {
  check_deadline(now);
  buffered_pushes_.append_range(deltas | std::views::as_rvalue);
  apply_pushes();
  on_cache_changed(now);
}

void NodeProtocol::apply_pushes() {
  std::vector<Delta> pushes = std::exchange(buffered_pushes_, {});
  for (auto push = pushes.begin(); push != pushes.end(); ++push) {
    const Delta& delta = *push;
    const MembershipCache::DeltaOrder order = cache_.classify_delta(delta);
    if (order == MembershipCache::DeltaOrder::gap) {
      if (pending_request_ && pushes.size() < max_buffered_pushes) {
        pushes.erase(pushes.begin(), push);
        buffered_pushes_ = std::move(pushes);
        return;
      }
      request_scheduler_.schedule_refresh({});
    } else if (order == MembershipCache::DeltaOrder::next) {
      const std::size_t departure_count = cache_.get_departures().size();
      try {
        cache_.apply_delta(delta);
      } catch (const Error& error) {
        // The cache is now inconsistent, so a read follows, and fails if the error persists.
        config_.log.debug(error.what());
      }
      // A departure may complete the recovery, but the departed member will not verify the epoch.
      if (cache_.get_departures().size() > departure_count) {
        request_scheduler_.schedule_refresh({});
      }
    }
  }
}

void NodeProtocol::enter_epoch(LocalTime now) {
  recovery_.on_new_epoch(cache_, now);
  membership_.on_new_epoch();
  expiry_.reset();
  claims_.drop_inactive_claims();
  placement_.cancel();
  applied_layout_revision_.reset();
  recovery_logged_ = false;
}

void NodeProtocol::log_recovery(LocalTime now) {
  const Duration remaining_time = recovery_.get_verification_time() - now;
  if (remaining_time <= Duration::zero() || std::exchange(recovery_logged_, true)) {
    return;
  }
  const std::string wait_text =
      to_text(std::chrono::ceil<std::chrono::milliseconds>(remaining_time));
  if (membership_.has_ever_joined() || has_earlier_members(cache_)) {
    config_.log.warning(fmt::format(
        "the store may have lost data: running nodes keep their keys, and handovers are suspended "
        "until all nodes have resumed, for at most {}",
        wait_text));
  } else {
    config_.log.warning(fmt::format(
        "waiting {} to join: either the ring is new, or the store lost its data and earlier nodes "
        "may still own keys. If the ring is new, run `hashring init` with the same --store and "
        "--ring to skip this wait",
        wait_text));
  }
}

void NodeProtocol::on_cache_changed(LocalTime now) {
  if (!cache_.is_consistent()) {
    return;
  }
  waiting_claims_stale_ = true;
  check_legacy_hasher();
  std::erase_if(crashed_members_,
                [&](const MemberId& id) { return cache_.find_member(id) == nullptr; });
  if (cache_.is_verified() && std::exchange(recovery_logged_, false)) {
    config_.log.info("the ring has recovered");
  }

  const MemberRecord* self = cache_.find_member(membership_.get_id());
  const Membership::State state = membership_.get_state();
  if (self == nullptr) {
    handle_missing_record(now);
    return;
  }
  if (state == Membership::State::awaiting_resume) {
    membership_.on_resume_found();
  }
  if (const auto request = cache_.get_weight_requests().find(membership_.get_id());
      request != cache_.get_weight_requests().end() &&
      request->second.revision > weight_revision_) {
    weight_revision_ = request->second.revision;
    config_.weight = request->second.weight;
    placement_.cancel();
    applied_layout_revision_.reset();
    config_.log.info(fmt::format("applying the requested weight {}", config_.weight));
  }
  if (state != Membership::State::not_joined && cache_.is_verified()) {
    const bool had_passed = history_check_.has_passed();
    history_check_.update(cache_, *self, now);
    // A long wait may have been caused by a failback. The former primary may then have issued
    // larger tokens since this node's join, so the waiting claims need new ones.
    if (!had_passed && history_check_.has_passed() &&
        now > join_time_ + timing_.get_stop_margin()) {
      claims_.reissue_waiting_claims();
    }
  }
}

void NodeProtocol::handle_missing_record(LocalTime now) {
  const Membership::State state = membership_.get_state();
  // The push of the node's own leave may arrive before the reply.
  if (state == Membership::State::not_joined ||
      (pending_request_ && pending_request_->kind == RequestKind::leave)) {
    return;
  }
  if (state == Membership::State::awaiting_resume) {
    if (cache_.is_verified()) {
      reset_membership("the recovery from a data loss ended before it resumed", now);
    }
  } else if (is_stopping() && claims_.empty()) {
    membership_.on_record_erased();
  } else {
    reset_membership("its member record was removed from the store", now);
  }
}

void NodeProtocol::handle_write_result(const PendingRequest& request, const CommitResult& result,
                                       LocalTime now) {
  const bool succeeded = result.status == CommitResult::Status::ok;
  if (request.kind == RequestKind::leave && succeeded && is_stopping() && claims_.empty()) {
    membership_.on_record_erased();
    config_.log.info("left the ring");
    return;
  }
  // A push may have removed the member while its request was in flight.
  if (request.member != membership_.get_id()) {
    return;
  }
  const bool is_renewal = request.kind == RequestKind::join ||
                          request.kind == RequestKind::resume || request.kind == RequestKind::renew;
  if (!succeeded) {
    revert_prepared_write(request);
    if (result.status == CommitResult::Status::no_lease) {
      reset_membership("its member record was removed from the store", now);
    }
  } else if (request.kind == RequestKind::leave) {
    reset_membership("its lease expired before it could resume", now);
  } else if (is_renewal) {
    handle_renewal(request, result.changes.cursor.revision);
  }
  if (request.kind == RequestKind::read && !has_lease_to_renew()) {
    request_scheduler_.on_heartbeat();
  }
}

void NodeProtocol::handle_renewal(const PendingRequest& request, Revision revision) {
  if (request.writes_record) {
    claims_.confirm_write(revision);
    write_unconfirmed_ = false;
    mirror_points_ = request.mirror_points;
  }
  if (!membership_.has_ever_joined()) {
    config_.log.info("joined the ring as " + membership_.get_id());
  } else if (std::exchange(lease_loss_logged_, false)) {
    config_.log.info("re-established the lease as " + membership_.get_id());
  }
  join_error_ = nullptr;  // The subscription may have failed while the join was in flight.
  membership_.on_renewed(request.sequence, request_scheduler_.get_confirmation_time());
  request_scheduler_.on_heartbeat();
}

void NodeProtocol::revert_prepared_write(const PendingRequest& request) {
  if (!request.writes_record) {
    return;
  }
  claims_.mark_write_unconfirmed();
  applied_layout_revision_.reset();  // The policy is asked again for points that were not placed.
  if (request.kind == RequestKind::join) {
    claims_.drop_inactive_claims();
    ++join_conflict_count_;
  }
}

void NodeProtocol::schedule_legacy_expiry(const Changes& changes, LocalTime now) {
  for (const LegacyReplica& replica : changes.legacy_replicas) {
    if (!replica.expired) {
      request_scheduler_.schedule_refresh(now + (replica.heartbeat - changes.now) + legacy_lease);
    }
  }
}

void NodeProtocol::check_hasher(const PendingRequest& request, const Changes& changes) {
  const std::string_view hasher = cache_.get_hasher();
  const bool is_mismatch = has_hasher_mismatch();
  const bool was_mismatch = std::exchange(hasher_mismatch_logged_, is_mismatch);
  const auto describe_mismatch = [&] {
    return fmt::format(
        "the ring's hasher is {}, and this node's is {}: all nodes must use the same hasher",
        quote(hasher), quote(config_.hasher));
  };
  if (is_mismatch && !was_mismatch) {
    request_scheduler_.schedule_refresh({});  // The next query requests all leases.
  }
  if (membership_.has_ever_joined()) {
    if (is_mismatch && !was_mismatch) {
      config_.log.error("cannot rejoin: " + describe_mismatch());
    }
    return;
  }
  // Only a live member makes the mismatch an error. If all leases have ended, the node waits until
  // it may remove those members.
  const auto is_live = [&](const LeaseInfo& lease) {
    const MemberRecord* member = cache_.find_member(lease.key);
    return member != nullptr && lease.renewed_at + member->lease > changes.now;
  };
  if (is_mismatch && request.query.all_leases && std::ranges::any_of(changes.leases, is_live)) {
    join_error_ = std::make_exception_ptr(ConfigError(describe_mismatch()));
  }
}

void NodeProtocol::check_legacy_hasher() {
  if (!config_.hasher_named && !membership_.has_ever_joined() && cache_.get_members().empty() &&
      cache_.has_legacy_nodes() && !cache_.is_recovering()) {
    join_error_ = std::make_exception_ptr(ConfigError(
        "the ring has only redis-hashring nodes, which do not record their hasher: set it with "
        "--hasher (xxhash, or crc32 for a ring created before xxHash)"));
  }
}

}  // namespace hashring
