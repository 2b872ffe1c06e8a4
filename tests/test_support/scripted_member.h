#pragma once

#include <hashring/module.h>
#include <hashring/store.h>

#include "protocol/membership_cache.h"
#include "protocol/record_codec.h"
#include "protocol/transactions.h"
#include "test_support/poll.h"

namespace hashring::test {

/// Loads the store module for `url`. The ring's name defaults to "ring".
inline std::shared_ptr<MembershipStore> open_store(const std::string& url,
                                                   ModuleContext context = {.attempt = 20s}) {
  if (context.ring.empty()) {
    context.ring = "ring";
  }
  return Modules().load<MembershipStore>(url, std::move(context));
}

/// A ring member without threads or timers: the test triggers each of its store requests.
class ScriptedMember {
 public:
  explicit ScriptedMember(std::shared_ptr<MembershipStore> opened_store,
                          MemberId member_id = "host:1:0000000a")
      : store(std::move(opened_store)), id(std::move(member_id)) {}

  /// Commits `transaction` at the cache's cursor, and applies the reply to the cache.
  CommitResult commit(Transaction transaction = {}) {
    transaction.query = cache.make_query();
    transaction.query.confirm_primary = confirms_primary;
    const CommitResult result = store->commit(transaction, {});
    cache.apply_changes(transaction.query, result.changes);
    return result;
  }

  /// Updates the cache with an empty commit, which begins a new epoch if the store requires one.
  Changes refresh_cache() { return commit().changes; }

  /// Verifies the epoch if it is unverified, and joins with `points` and `claims`.
  CommitResult join_ring(std::vector<Point> points, std::vector<Claim> claims = {}) {
    refresh_cache();
    if (!cache.is_verified()) {
      Transaction verification;
      add_verification(verification, cache);
      commit(verification);
    }
    record.claims = std::move(claims);
    return set_points(std::move(points));
  }

  /// Writes the member's record with `points`. It creates the lease if that is missing, so it also
  /// resumes the member in a new epoch.
  CommitResult set_points(std::vector<Point> points) {
    record.points = std::move(points);
    Transaction transaction{.lease = make_lease_request(LeaseRequest::Action::create),
                            .writes = {{id, encode_member(record)}}};
    transaction.lease->mirror_points = record.points;
    add_layout_change(transaction);
    return commit(transaction);
  }

  CommitResult renew_lease() {
    return commit({.lease = make_lease_request(LeaseRequest::Action::renew)});
  }

  CommitResult leave_ring() {
    Transaction transaction;
    add_removal(transaction, cache, id, reason_left);
    return commit(transaction);
  }

  std::shared_ptr<MembershipStore> store;
  MemberId id;
  MemberRecord record{.lease = 60s, .hasher = "xxhash", .weight = 1};
  /// The value of `Query::confirm_primary` in each commit.
  bool confirms_primary = false;
  MembershipCache cache;

 private:
  LeaseRequest make_lease_request(LeaseRequest::Action action) {
    return {id, action, record.lease, ++sequence_};
  }

  std::uint64_t sequence_ = 0;
};

}  // namespace hashring::test
