#include "node/session.h"

#include <fmt/format.h>

#include <algorithm>

#include "util/exceptions.h"

namespace hashring {
namespace {

/// How long `stop` waits for the store to remove this node's record.
constexpr Duration leave_timeout = std::chrono::seconds(2);

}  // namespace

Session::Session(Config config)
    : store_(std::move(config.store)),
      policy_(std::move(config.policy)),
      holds_(std::move(config.holds)),
      crash_detector_(std::move(config.crash_detector)),
      timing_{config.protocol.lease},
      recovery_wait_(config.protocol.recovery_wait),
      release_timeout_(config.release_timeout),
      log_(config.protocol.log),
      has_listeners_(!config.listeners.empty()),
      protocol_(std::move(config.protocol), [this](LocalTime now) { advance_protocol(now); }),
      on_renewal_(std::move(config.on_renewal)),
      store_client_(protocol_, *store_, timing_, log_),
      placement_worker_(protocol_, *policy_, timing_.lease, log_),
      neighbour_monitor_(protocol_, crash_detector_.get()),
      timer_(protocol_, neighbour_monitor_, timing_.get_request_timeout(), release_timeout_, log_),
      listener_dispatcher_(config.listeners, *holds_, log_,
                           [this](std::vector<DrainingClaim> notified_claims) {
                             // Destroying all the guards in one event batches their releases.
                             protocol_.handle_event([&](LocalTime) { notified_claims.clear(); });
                           }) {
  protocol_->set_workload(std::move(config.workload));
}

Session::~Session() { close(); }

void Session::start(StartGoal goal, const std::stop_token& cancel) {
  const std::stop_callback on_cancel(cancel, [&] {
    const std::unique_lock lock = protocol_.lock();
    state_changed_.notify_all();
  });
  std::unique_lock lock = protocol_.lock();
  throw_if_start_failed(cancel);
  lock.unlock();
  store_client_.start_threads();
  placement_worker_.start_thread();
  timer_.start_thread();
  lock.lock();

  wait_until_joined(lock, cancel);
  if (goal == StartGoal::ranges_acquired) {
    wait_until_ranges_acquired(lock, cancel);
  }
}

void Session::wait_until_joined(std::unique_lock<std::mutex>& lock, const std::stop_token& cancel) {
  const Duration timeout = 2 * timing_.lease + recovery_wait_ + max_lease;
  LocalTime deadline = LocalClock::now() + timeout;
  while (!protocol_->get_membership().has_ever_joined()) {
    throw_if_start_failed(cancel);
    if (protocol_->is_migration_pending()) {
      deadline = LocalClock::now() + timeout;
    } else if (LocalClock::now() >= deadline) {
      throw TimeoutError(fmt::format(
          "could not join within {}: the ring did not finish its recovery", to_text(timeout)));
    }
    state_changed_.wait_for(lock, deadline - LocalClock::now());
  }
}

void Session::wait_until_ranges_acquired(std::unique_lock<std::mutex>& lock,
                                         const std::stop_token& cancel) {
  const Duration timeout = 2 * timing_.lease;
  const LocalTime deadline = LocalClock::now() + timeout;
  while (!protocol_->is_settled() || !listener_dispatcher_.is_idle()) {
    throw_if_start_failed(cancel);
    if (LocalClock::now() >= deadline) {
      throw TimeoutError(fmt::format(
          "the node did not acquire its ranges within two leases ({}): {} claims still wait for a "
          "previous owner",
          to_text(timeout),
          protocol_->get_claims().get_claims_in_state(ClaimTracker::State::waiting).size()));
    }
    state_changed_.wait_for(lock, deadline - LocalClock::now());
  }
}

void Session::throw_if_start_failed(const std::stop_token& cancel) const {
  if (cancel.stop_requested()) {
    throw Cancelled("the start was cancelled");
  }
  if (protocol_->get_join_error() && !protocol_->get_membership().has_ever_joined()) {
    std::rethrow_exception(protocol_->get_join_error());
  }
}

bool Session::stop(Duration timeout) {
  protocol_.handle_event([&](LocalTime now) { protocol_->stop(now); });
  std::unique_lock lock = protocol_.lock();
  if (!state_changed_.wait_for(lock, timeout, [&] { return protocol_->get_claims().empty(); })) {
    return false;
  }
  const bool has_left_ring =
      state_changed_.wait_for(lock, leave_timeout, [&] { return protocol_->is_finished(); });
  lock.unlock();
  close();

  if (has_left_ring) {
    neighbour_monitor_.remove_lock_files();
  } else {
    log_.warning(fmt::format(
        "could not remove this node from the store within {}; its lease will expire instead",
        to_text(leave_timeout)));
  }
  return true;
}

void Session::close() {
  {
    const std::unique_lock lock = protocol_.lock();
    // A second call must not publish, because the node may have a new session by then.
    if (protocol_.is_closed()) {
      return;
    }
    protocol_.close();
    holds_->get_snapshot_publisher().publish({});
    store_client_.notify_closed();
    placement_worker_.notify_closed();
    state_changed_.notify_all();
    timer_.reschedule(LocalClock::now());
  }
  store_client_.join_threads();
  placement_worker_.join_thread();
  timer_.join_thread();
  listener_dispatcher_.flush();
}

void Session::clear_renewal_callback() {
  const std::unique_lock lock = protocol_.lock();
  on_renewal_ = nullptr;
}

bool Session::is_drained() const {
  const std::unique_lock lock = protocol_.lock();
  return protocol_->is_stopping() && protocol_->get_claims().empty();
}

NodeStats Session::get_stats() const {
  const std::unique_lock lock = protocol_.lock();
  const LocalTime now = LocalClock::now();
  NodeStats stats = protocol_->get_stats(now);
  stats.nodes = stats.member.empty() ? 0 : snapshot_.layout->peers.size();
  for (const LocalTime start_time : protocol_->get_claims().get_drain_start_times()) {
    stats.stuck_releases += now >= start_time + release_timeout_ ? 1U : 0U;
  }
  return stats;
}

void Session::set_workload(std::shared_ptr<const Workload> workload) {
  protocol_.handle_event([&](LocalTime) { protocol_->set_workload(std::move(workload)); });
}

void Session::advance_protocol(LocalTime now) {
  if (protocol_.is_closed()) {
    return;
  }
  // A claim without holds or listeners drains inside `apply_output`. Advancing again releases it in
  // the same store write.
  do {
    drained_during_event_ = false;
    apply_output(protocol_->advance(now));
  } while (drained_during_event_);
  store_client_.notify_if_request_due(now);
  placement_worker_.notify_if_job_due();
  store_client_.notify_if_claims_waiting();
  state_changed_.notify_all();
  timer_.reschedule(now);
}

void Session::apply_output(const ProtocolOutput& output) {
  const std::vector<DrainingClaim> draining_claims = make_draining_claims(output);
  if (output.lease_expired) {
    holds_->get_snapshot_publisher().publish({});
    holds_->invalidate_holds();
  }
  const std::optional<LocalTime> deadline = protocol_->get_deadline();
  const bool deadline_changed = std::exchange(published_deadline_, deadline) != deadline;
  const bool claims_changed = output.acquired || !draining_claims.empty();
  if (!deadline_changed && !claims_changed && snapshot_.layout == protocol_->get_layout()) {
    return;
  }
  if (deadline_changed && deadline && on_renewal_) {
    invoke_renewal_callback(*deadline);
  }
  if (claims_changed) {
    snapshot_.ownership = std::make_shared<Ownership>(protocol_->get_active_claims());
  }
  snapshot_.deadline = deadline ? Deadline(*deadline) : Deadline();
  snapshot_.layout = protocol_->get_layout();
  holds_->get_snapshot_publisher().publish(snapshot_);

  if (!draining_claims.empty()) {
    revoke_holds(draining_claims);
  }
  if (has_listeners_ && (claims_changed || deadline_changed)) {
    listener_dispatcher_.schedule_dispatch(draining_claims);
  }
}

std::vector<DrainingClaim> Session::make_draining_claims(const ProtocolOutput& output) {
  std::vector<DrainingClaim> draining_claims;
  for (const auto* claims : {&output.lost, &output.released}) {
    for (const Claim& claim : *claims) {
      // The session outlives every guard, because `stop` waits until all claims have drained.
      const auto deleter = [this, range = claim.range](const void*) { on_drained(range); };
      draining_claims.push_back(
          {claim, holds_->get_expired_lease_count(), ReleaseGuard(this, deleter)});
    }
  }
  std::ranges::sort(draining_claims, {}, &DrainingClaim::claim);
  return draining_claims;
}

void Session::invoke_renewal_callback(LocalTime deadline) const {
  const LeaseTerms terms{deadline, deadline + timing_.get_stop_margin(),
                         crash_detector_ ? crash_detector_->get_lock_descriptor() : -1};
  invoke_and_log_errors(log_, "on_renewal", [&] { on_renewal_(terms); });
}

void Session::revoke_holds(std::span<const DrainingClaim> draining_claims) {
  std::vector<std::stop_source> stop_sources = holds_->revoke_holds(draining_claims);
  if (!stop_sources.empty()) {
    stop_request_executor_.post([stop_sources = std::move(stop_sources)]() mutable {
      std::ranges::for_each(stop_sources, &std::stop_source::request_stop);
    });
  }
}

void Session::on_drained(Range range) {
  if (protocol_.is_event_thread()) {
    protocol_->on_drained(range, LocalClock::now());
    drained_during_event_ = true;
  } else {
    protocol_.handle_event([&](LocalTime now) { protocol_->on_drained(range, now); });
  }
}

}  // namespace hashring
