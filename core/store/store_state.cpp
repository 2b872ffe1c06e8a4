#include <hashring/store_state.h>

#include <algorithm>

#include "store/logged_change.h"

namespace hashring {
namespace {

using Status = CommitResult::Status;

template <typename Map>
auto* find_value(Map& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

/// Returns the log entry that starts at `revision`, or `state.log.end()`.
auto find_delta(const StoreState& state, Revision revision) {
  const auto found = std::ranges::lower_bound(state.log, revision, {}, &Delta::from);
  return found != state.log.end() && found->from == revision ? found : state.log.end();
}

Revision get_next_revision(Revision previous, StoreTime now) {
  return std::max(previous + 1, static_cast<Revision>(now.time_since_epoch().count()));
}

/// Returns whether `revision` occurred in the current epoch. A revision older than the log cannot
/// be checked, and is assumed to have occurred.
bool is_in_history(const StoreState& state, Revision revision) {
  if (revision >= state.cursor.revision) {
    return revision == state.cursor.revision;
  }
  return state.log.empty() || revision < state.log.front().from ||
         find_delta(state, revision) != state.log.end();
}

/// Returns whether the caller has observed a revision or a renewal that `state` lacks, which
/// indicates a data loss.
bool is_caller_ahead(const StoreState& state, const Transaction& transaction) {
  const Cursor& cursor = transaction.query.cursor;
  if (cursor.epoch != state.cursor.epoch) {
    return cursor.revision >= state.first_revision;
  }
  const auto& request = transaction.lease;
  const StoreState::Lease* lease = request ? find_value(state.leases, request->key) : nullptr;
  return !is_in_history(state, cursor.revision) ||
         (lease != nullptr && request->acknowledged_sequence > lease->sequence);
}

/// Starts a new epoch, in which no lease exists and the records that had a lease are empty.
void begin_epoch(StoreState& state, const Cursor& caller_cursor, const ServerInfo& server) {
  state.no_earlier_members = server.no_earlier_members && caller_cursor.epoch.empty() &&
                             state.server_identity != server.identity;
  state.server_identity = server.identity;
  state.first_revision =
      get_next_revision(std::max(state.cursor.revision, caller_cursor.revision), server.now);
  state.cursor = {server.nonce, state.first_revision};
  state.epoch_start = server.now;
  for (const auto& [key, lease] : state.leases) {
    state.records[key] = {state.first_revision, ""};
  }
  state.leases.clear();
  state.log = {state.make_snapshot()};
}

bool is_satisfied(const StoreState& state, const Condition& condition) {
  if (condition.field == Condition::Field::renewal) {
    const StoreState::Lease* lease = find_value(state.leases, condition.key);
    return condition.expected == (lease != nullptr ? lease->renewal : 0);
  }
  const StoreState::Record* record = find_value(state.records, condition.key);
  return condition.expected == (record != nullptr ? record->revision : 0);
}

/// Checks the epoch, the lease request and the conditions of `transaction`, in that order.
Status check_transaction(const StoreState& state, const Transaction& transaction) {
  if (transaction.query.cursor.epoch != state.cursor.epoch) {
    return Status::wrong_epoch;
  }
  if (const auto& request = transaction.lease;
      request && request->action != LeaseRequest::Action::check) {
    const StoreState::Lease* lease = find_value(state.leases, request->key);
    if (lease == nullptr && request->action == LeaseRequest::Action::renew) {
      return Status::no_lease;
    }
    if (lease != nullptr && request->sequence <= lease->sequence) {
      return Status::conflict;
    }
  }
  const auto is_condition_satisfied = [&](const Condition& condition) {
    return is_satisfied(state, condition);
  };
  return std::ranges::all_of(transaction.conditions, is_condition_satisfied) ? Status::ok
                                                                             : Status::conflict;
}

void apply_writes(StoreState& state, const std::vector<Write>& writes, StoreTime now) {
  const Revision revision = get_next_revision(state.cursor.revision, now);
  Delta delta{state.cursor.epoch, state.cursor.revision, revision};
  for (const Write& write : writes) {
    if (write.value) {
      StoreState::Record& record = state.records[write.key];
      record.revision = revision;
      record.value = *write.value;
    } else {
      state.records.erase(write.key);
      state.leases.erase(write.key);
    }
    delta.changes.push_back(make_logged_change(write, revision));
  }
  state.cursor.revision = revision;
  state.log.push_back(std::move(delta));
  while (state.log.size() > state.max_log_size) {
    state.log.pop_front();
  }
}

/// Returns the value of `Changes::deltas` for `query`.
std::vector<Delta> get_deltas(const StoreState& state, const Query& query) {
  if (!query.snapshot && !query.cursor.epoch.empty()) {
    const Revision start_revision =
        query.cursor.epoch == state.cursor.epoch ? query.cursor.revision : 0;
    if (const auto first_delta = find_delta(state, start_revision);
        first_delta != state.log.end() || start_revision == state.cursor.revision) {
      return {first_delta, state.log.end()};
    }
  }
  return {state.make_snapshot()};
}

}  // namespace

Status StoreState::apply_transaction(const Transaction& transaction, const ServerInfo& server) {
  if (cursor.epoch.empty() || server_identity != server.identity ||
      is_caller_ahead(*this, transaction)) {
    begin_epoch(*this, transaction.query.cursor, server);
  }
  const Status status = check_transaction(*this, transaction);
  if (status != Status::ok) {
    return status;
  }
  if (const auto& request = transaction.lease;
      request && request->action != LeaseRequest::Action::check) {
    leases[request->key] = {request->duration, request->sequence, ++renewal_count, server.now};
  }
  if (!transaction.writes.empty()) {
    apply_writes(*this, transaction.writes, server.now);
  }
  return status;
}

Changes StoreState::read_changes(const Query& query, StoreTime now) const {
  if (cursor.epoch.empty()) {
    return {.now = now};
  }
  Changes changes{cursor, epoch_start, no_earlier_members, now, renewal_count};
  changes.deltas = get_deltas(*this, query);
  if (!query.all_leases && query.lease_filters.empty()) {
    return changes;
  }
  for (const auto& [key, lease] : leases) {
    const auto matches = [&](const LeaseFilter& filter) {
      return lease.duration == filter.duration && lease.renewal <= filter.max_renewal;
    };
    if (query.all_leases || std::ranges::any_of(query.lease_filters, matches)) {
      changes.leases.push_back({key, lease.renewal, lease.renewed_at});
    }
  }
  return changes;
}

Delta StoreState::make_snapshot() const {
  Delta snapshot{cursor.epoch, 0, cursor.revision};
  snapshot.changes.reserve(records.size());
  for (const auto& [key, record] : records) {
    snapshot.changes.push_back({Change::Kind::put, key, record.value, record.revision});
  }
  return snapshot;
}

}  // namespace hashring
