#pragma once

// The interface of a store module. docs/plugins.md shows how to implement it.

#include <hashring/errors.h>
#include <hashring/export.h>
#include <hashring/types.h>

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace hashring {

/// The version of the stored format that this release writes.
inline constexpr int store_format = 2;

/// A position in a store's history. The default value precedes every epoch.
struct Cursor {
  /// Identifies a history without data loss. Letters, digits and `._-`.
  std::string epoch{};
  Revision revision = 0;

  bool operator==(const Cursor&) const = default;
};

/// One change of one record. Keys are printable ASCII without spaces, and values and patches are
/// printable ASCII. A store interprets none of them.
struct Change {
  enum class Kind : std::uint8_t { put, patch, erase };

  Kind kind = Kind::put;
  std::string key{};
  /// The value for `put`, and otherwise `Write::patch`.
  std::string data{};
  /// The revision of the commit that made the change.
  Revision revision = 0;

  bool operator==(const Change&) const = default;
};

/// The changes between two revisions of one epoch.
struct Delta {
  std::string epoch{};
  /// 0 for a snapshot, which has a `put` for every record.
  Revision from = 0;
  Revision to = 0;
  std::vector<Change> changes{};

  bool operator==(const Delta&) const = default;
};

/// Selects the leases of one duration whose last renewal is at most `max_renewal`. A store may also
/// return leases of a similar duration.
struct LeaseFilter {
  Duration duration{};
  std::uint64_t max_renewal = 0;
};

struct LeaseInfo {
  std::string key{};
  /// The value of the renewal counter at the last renewal, and the time of that renewal.
  std::uint64_t renewal = 0;
  StoreTime renewed_at{};

  bool operator==(const LeaseInfo&) const = default;
};

/// How long a redis-hashring node counts as live after a heartbeat.
inline constexpr Duration legacy_lease = std::chrono::seconds(60);

/// A replica of a redis-hashring node. Only the Redis store has any.
struct LegacyReplica {
  Point point = 0;
  /// `host:pid:<8 hex>`, as the node wrote it: valid UTF-8 with exactly two colons.
  std::string name{};
  StoreTime heartbeat{};
  bool expired = false;

  bool operator==(const LegacyReplica&) const = default;
};

/// Specifies what a call must return.
struct Query {
  /// The caller's position.
  Cursor cursor{};
  /// Return a snapshot, even if the log still contains `cursor`.
  bool snapshot = false;
  /// Return every lease, or those that match one of `lease_filters`.
  bool all_leases = false;
  std::vector<LeaseFilter> lease_filters{};
  /// The call must run on a server that is confirmed to be the primary after the call begins. An
  /// open connection is no confirmation, because a former primary keeps its connections after a
  /// failover.
  bool confirm_primary = false;
};

/// The result of a `Query`.
struct Changes {
  /// The store's position after the call. Its epoch is empty if the store has no ring.
  Cursor cursor{};
  StoreTime epoch_start{};
  /// Whether the store can prove that no member of an earlier epoch is running. Most stores cannot.
  bool no_earlier_members = false;
  StoreTime now{};
  /// The renewal counter, which each renewal of any lease increments.
  std::uint64_t renewal_count = 0;
  /// The log from `Query::cursor` on. For a cursor of another epoch, the log from the epoch's first
  /// snapshot on. If the log no longer contains that position, or the cursor is empty, one
  /// snapshot.
  std::vector<Delta> deltas{};
  std::vector<LeaseInfo> leases{};
  std::vector<LegacyReplica> legacy_replicas{};
};

/// Holds if a record's revision, or its lease's last renewal, equals `expected`. Each is 0 if
/// absent.
struct Condition {
  enum class Field : std::uint8_t { revision, renewal };

  std::string key{};
  std::uint64_t expected = 0;
  Field field = Field::revision;
};

/// Sets a record, or without `value` erases the record and its lease.
struct Write {
  std::string key{};
  std::optional<std::string> value{};
  /// The data for the log and the push. If it is empty, they carry `value`.
  std::string patch{};
};

/// The caller's own lease, on the record `key`. A store never expires a lease by itself.
struct LeaseRequest {
  enum class Action : std::uint8_t {
    check,   ///< Only compares `acknowledged_sequence`.
    renew,   ///< Fails with `no_lease` if the lease does not exist.
    create,  ///< Creates or renews. The transaction also writes the record.
  };

  std::string key{};
  Action action = Action::check;
  Duration duration{};
  /// Increases with each renewal. A value that is not above the stored one fails with `conflict`.
  std::uint64_t sequence = 0;
  /// The `sequence` of the last renewal that the caller knows to have succeeded.
  std::uint64_t acknowledged_sequence = 0;
  /// If set, replaces the points that redis-hashring nodes see for `key`. Other stores ignore it.
  std::optional<std::vector<Point>> mirror_points{};
};

struct Transaction {
  Query query{};
  std::optional<LeaseRequest> lease{};
  std::vector<Condition> conditions{};
  /// At most one for each key.
  std::vector<Write> writes{};
};

struct CommitResult {
  /// In the order of the checks. Unless it is `ok`, nothing was written or renewed.
  enum class Status : std::uint8_t { ok, wrong_epoch, no_lease, conflict };

  Status status = Status::ok;
  /// Valid for every status.
  Changes changes{};
};

/// Nodes of an earlier release still use the ring, so it cannot be migrated yet. A node that gets
/// this error keeps waiting.
class HASHRING_EXPORT MigrationPending : public StoreError {
 public:
  using StoreError::StoreError;
};

/// Called on the thread that called `MembershipStore::watch_changes`.
class StoreWatcher {
 public:
  virtual ~StoreWatcher() = default;
  /// The subscription is active, so later changes will be pushed.
  virtual void on_subscribed() = 0;
  /// Delivers pushed deltas, in order. The sequence may have gaps.
  virtual void on_deltas(std::vector<Delta> deltas) = 0;
  /// A change occurred that only a read will show, such as a new epoch.
  virtual void on_notice() = 0;
};

/// Keeps one ring's leased, opaque records in one order of revisions. `StoreState` is the reference
/// implementation of these rules.
///
/// One object serves one node or view. `watch_changes` may run concurrently with one call of
/// another method. Each method throws `StoreError` or `ConfigError`, waits at most
/// `ModuleContext::attempt` for each round trip, and returns promptly once `stop` is requested.
class MembershipStore {
 public:
  static constexpr const char* kind = "store";
  virtual ~MembershipStore() = default;

  /// Performs these steps atomically. If it throws, the transaction may have been applied, or may
  /// yet be.
  ///
  /// 1. Begins a new epoch if data may have been lost: the store has no ring; its server's identity
  ///    changed; the cursor is of this epoch and not in its history; the cursor is of another epoch
  ///    and not below this epoch's first revision; or `acknowledged_sequence` is above the stored
  ///    one. The new epoch has no leases, the records that had one are empty, and its first
  ///    revision is above the cursor's.
  /// 2. Checks the cursor's epoch, the lease and the conditions.
  /// 3. Renews the lease, and applies the writes under one new revision.
  /// 4. Returns the result of the query.
  virtual CommitResult commit(const Transaction& transaction, std::stop_token stop) = 0;

  /// Returns the result of `query`, and changes nothing.
  virtual Changes read_changes(const Query& query, std::stop_token stop) = 0;

  /// Pushes changes until `stop` is requested. Throws if the subscription fails or its server is no
  /// longer the primary.
  virtual void watch_changes(StoreWatcher& watcher, std::stop_token stop) = 0;
};

}  // namespace hashring
