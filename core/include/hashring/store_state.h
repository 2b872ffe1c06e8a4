#pragma once

#include <hashring/export.h>
#include <hashring/store.h>

#include <cstddef>
#include <deque>
#include <map>
#include <string>

namespace hashring {

/// The state of the store's server during one commit.
struct ServerInfo {
  StoreTime now{};
  /// Changes with every event that may lose writes, such as a restart or a failover.
  std::string identity{};
  /// A unique string. It becomes the epoch's id if this commit begins an epoch.
  std::string nonce{};
  /// See `Changes::no_earlier_members`. It applies if this commit begins an epoch on a new server.
  bool no_earlier_members = false;
};

/// The complete stored state of one ring, and the reference implementation of the rules of
/// `MembershipStore`. It is deterministic, does no I/O and reads no clock.
struct HASHRING_EXPORT StoreState {
  struct Record {
    Revision revision = 0;
    std::string value{};
  };

  struct Lease {
    Duration duration{};
    std::uint64_t sequence = 0;
    std::uint64_t renewal = 0;
    StoreTime renewed_at{};
  };

  /// Performs steps 1 to 3 of `MembershipStore::commit`.
  CommitResult::Status apply_transaction(const Transaction& transaction, const ServerInfo& server);

  Changes read_changes(const Query& query, StoreTime now) const;

  Delta make_snapshot() const;

  std::string server_identity{};
  Cursor cursor{};
  Revision first_revision = 0;
  StoreTime epoch_start{};
  bool no_earlier_members = false;
  std::uint64_t renewal_count = 0;
  std::map<std::string, Record, std::less<>> records{};
  std::map<std::string, Lease, std::less<>> leases{};
  /// The latest deltas of the epoch, oldest first.
  std::deque<Delta> log{};
  std::size_t max_log_size = 1024;
};

}  // namespace hashring
