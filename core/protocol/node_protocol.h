#pragma once

#include <hashring/log.h>
#include <hashring/stats.h>
#include <hashring/store.h>

#include <array>
#include <exception>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "protocol/claim_tracker.h"
#include "protocol/epoch_recovery.h"
#include "protocol/expiry_tracker.h"
#include "protocol/history_check.h"
#include "protocol/membership.h"
#include "protocol/membership_cache.h"
#include "protocol/placement_scheduler.h"
#include "protocol/request_scheduler.h"

namespace hashring {

/// The ownership changes of which the driver must notify the application.
struct ProtocolOutput {
  /// If true, all work must stop immediately, including work on claims that were released earlier.
  bool lease_expired = false;
  /// The driver must call `on_drained` for each lost or released claim when its work has ended.
  std::vector<Claim> lost;
  std::vector<Claim> released;
  /// True if claims were added to `get_active_claims`.
  bool acquired = false;
};

struct StoreRequest {
  /// If true, the driver calls `read_changes` with `transaction.query` instead of `commit`.
  bool read_only = false;
  Transaction transaction;
};

/// The state machine of one node, from its first read until it has left the ring.
/// docs/architecture.md describes the protocol.
///
/// It uses no I/O, clock or thread. Its caller, the *driver*, reports events through the `on_`
/// methods, calls `advance` after each event and at the deadline, and executes what `take_request`
/// and `take_placement_job` return.
class NodeProtocol {
 public:
  struct Config {
    /// `host:pid`
    std::string process;
    Duration lease{};
    Duration recovery_wait{};
    double weight = 1;
    std::uint64_t max_keys = 0;
    std::string crash_lock{};
    std::string hasher{};
    /// False if the user did not configure a hasher, so that `hasher` is the default.
    bool hasher_named = true;
    std::uint64_t seed = 0;
    Logger log{};
  };

  explicit NodeProtocol(Config config);

  /// Returns the earliest time at which `take_request` returns a request. Any event may change it.
  LocalTime get_next_request_time() const;
  /// Returns the request that is due at `now`, if any. Exactly one call of `on_reply` or
  /// `on_failure` must follow each request.
  std::optional<StoreRequest> take_request(LocalTime now);
  void on_reply(const CommitResult& result, LocalTime now);
  void on_failure(const std::exception_ptr& error, LocalTime now);

  LocalTime get_next_placement_time() const { return placement_.get_next_job_time(); }
  /// Returns the job that is due at `now`, if any. Exactly one call of `on_placement` must follow
  /// each job.
  std::optional<PlacementJob> take_placement_job(LocalTime now) { return placement_.take_job(now); }
  void on_placement(PlacementResult result, LocalTime now);

  // The events of `MembershipStore::watch_changes`.
  void on_subscribed();
  void on_subscription_failure(const std::exception_ptr& error);
  void on_deltas(std::vector<Delta> deltas, LocalTime now);
  void on_notice() { request_scheduler_.schedule_refresh({}); }

  /// Reports that the work on `range`, from a lost or released claim, has ended.
  void on_drained(Range range, LocalTime now);
  /// Reports that the crash lock of `member` proves that its process has exited.
  void on_crash_proven(const MemberId& member);
  void set_workload(std::shared_ptr<const Workload> workload);
  /// Begins to release all claims and to leave the ring. `is_finished` reports completion.
  void stop(LocalTime now);

  /// Updates the claims after the events reported so far, and returns the changes since the last
  /// call.
  ProtocolOutput advance(LocalTime now);

  /// Returns the time until which the active claims are valid, or `std::nullopt` if the node has no
  /// lease.
  std::optional<LocalTime> get_deadline() const { return membership_.get_deadline(); }
  std::vector<Claim> get_active_claims() const {
    return claims_.get_claims_in_state(ClaimTracker::State::active);
  }
  const ClaimTracker& get_claims() const { return claims_; }
  /// Returns the layout of the last verified epoch.
  const std::shared_ptr<const Layout>& get_layout() const { return layout_; }
  const MembershipCache& get_cache() const { return cache_; }
  const Membership& get_membership() const { return membership_; }
  double get_weight() const { return config_.weight; }
  bool is_stopping() const { return stop_time_.has_value(); }
  /// Returns whether the node has placed its points, and all its assigned ranges are active.
  bool is_settled() const;
  /// Returns whether the node was stopped, all its claims have drained, and its record is erased.
  bool is_finished() const;
  /// Returns whether a failed request is retried. Otherwise its error becomes the join error.
  bool retries_failures() const;
  bool is_migration_pending() const { return migration_pending_; }
  /// Returns the error that prevents the node's first join, or null. On an error, the driver must
  /// stop the node.
  const std::exception_ptr& get_join_error() const { return join_error_; }
  NodeStats get_stats(LocalTime now) const;

 private:
  enum class RequestKind : std::uint8_t { leave, resume, renew, verify, remove, join, read };
  /// In descending order of priority.
  static constexpr std::array request_kinds{
      RequestKind::leave,  RequestKind::resume, RequestKind::renew, RequestKind::verify,
      RequestKind::remove, RequestKind::join,   RequestKind::read};

  struct PendingRequest {
    RequestKind kind = RequestKind::read;
    LocalTime sent_at{};
    MemberId member{};
    Query query{};
    std::uint64_t sequence = 0;
    bool writes_record = false;
    bool places_points = false;
    std::vector<Point> mirror_points{};
  };

  // node_protocol_requests.cpp: which request to send, and its content.
  /// Returns when a request of `kind` is due. Like the other times below, it is `LocalTime::max()`
  /// if there is nothing to do.
  LocalTime get_request_time(RequestKind kind) const;
  RequestKind choose_request_kind(LocalTime now) const;
  /// Returns when the node must next write its own record.
  LocalTime get_record_write_time() const;
  /// Returns when the node should remove a crashed or expired member.
  LocalTime get_removal_time() const;
  LocalTime get_min_expiry_time() const;
  LocalTime get_read_time() const;
  bool is_too_late_to_resume() const;
  bool has_lease_to_renew() const;
  bool can_join() const;
  void build_transaction(Transaction& transaction, LocalTime now);
  void build_leave(Transaction& transaction);
  void build_join(Transaction& transaction);
  void build_resume(Transaction& transaction);
  void build_renewal(Transaction& transaction, LocalTime now);
  void build_removal(Transaction& transaction, LocalTime now);
  /// Returns the node's record, and marks its unsent claims as sent. `base` is the stored record,
  /// or null.
  MemberRecord make_record(std::vector<Point> points, const MemberRecord* base);
  /// Adds the write of `record` to `transaction`, as a patch of `base` if possible.
  void add_own_record(Transaction& transaction, const MemberRecord& record,
                      const MemberRecord* base);

  // node_protocol_replies.cpp: the effects of replies and pushes.
  void enter_epoch(LocalTime now);
  void log_recovery(LocalTime now);
  void apply_pushes();
  void on_cache_changed(LocalTime now);
  void handle_missing_record(LocalTime now);
  void handle_write_result(const PendingRequest& request, const CommitResult& result,
                           LocalTime now);
  void handle_renewal(const PendingRequest& request, Revision revision);
  /// Undoes the local effects of preparing `request`, which failed or has an unknown result.
  void revert_prepared_write(const PendingRequest& request);
  void schedule_legacy_expiry(const Changes& changes, LocalTime now);
  void check_hasher(const PendingRequest& request, const Changes& changes);
  void check_legacy_hasher();
  bool has_hasher_mismatch() const;

  // node_protocol.cpp: the lease and the claims.
  bool can_change_claims() const;
  /// Recomputes `assigned_ranges_` from `layout_`, and schedules an evaluation by the policy.
  void apply_layout(LocalTime now);
  void prepare_join();
  void update_claims(LocalTime now);
  void activate_unblocked_claims(LocalTime now);
  void check_deadline(LocalTime now);
  /// Ends the ownership of all claims, and logs `cause`.
  void expire_lease(const std::string& cause, LocalTime now);
  /// Returns to the `not_joined` state after the member was removed from the store.
  void reset_membership(const std::string& cause, LocalTime now);
  void log_claims(std::string_view action, const std::vector<Claim>& claims) const;

  Config config_;
  Timing timing_;
  RandomSource random_;
  MembershipCache cache_;
  Membership membership_;
  RequestScheduler request_scheduler_;
  EpochRecovery recovery_;
  ExpiryTracker expiry_;
  HistoryCheck history_check_;
  PlacementScheduler placement_;
  ClaimTracker claims_;

  /// The request in flight.
  std::optional<PendingRequest> pending_request_;
  RequestKind last_request_kind_ = RequestKind::read;
  /// Pushes that are ahead of the cache. The reply to `pending_request_` may close the gap.
  std::vector<Delta> buffered_pushes_;
  bool initial_read_done_ = false;
  bool subscribed_ = false;
  /// True after a write with an unknown result. The store may still apply it, so the next write
  /// cannot be a patch.
  bool write_unconfirmed_ = false;
  /// Counts the join placements that failed or that a layout change invalidated. At
  /// `max_join_conflicts`, the node joins without points.
  unsigned join_conflict_count_ = 0;
  LocalTime join_time_{};
  /// The points that legacy nodes see, as of the last confirmed write.
  std::vector<Point> mirror_points_;
  Revision weight_revision_ = 0;
  std::set<MemberId> crashed_members_;
  /// A random delay before this node removes an expired member, so that the members of a large ring
  /// do not all send the same removal.
  Duration expiry_jitter_{};

  std::shared_ptr<const Layout> layout_ = std::make_shared<Layout>();
  /// The ranges that `layout_` assigns to this node. Out of date while `applied_layout_revision_`
  /// is empty.
  std::vector<Range> assigned_ranges_;
  /// The layout revision at the last `apply_layout`.
  std::optional<Revision> applied_layout_revision_;
  /// True if the claims may differ from `assigned_ranges_`.
  bool claims_stale_ = false;
  /// True if the cache has changed, which may have unblocked a waiting claim.
  bool waiting_claims_stale_ = false;
  std::optional<LocalTime> stop_time_;
  ProtocolOutput output_;

  bool hasher_mismatch_logged_ = false;
  bool migration_pending_ = false;
  bool recovery_logged_ = false;
  bool lease_loss_logged_ = false;
  std::string last_error_message_;
  std::exception_ptr join_error_;
  NodeStats counters_;
};

}  // namespace hashring
