// A differential test: a store and `StoreState` must return the same replies to the same random
// transactions.

#include <gmock/gmock.h>
#include <hashring/store_codec.h>
#include <hashring/store_state.h>

#include <set>

#include "store_fixture.h"

namespace hashring::test {
namespace {

/// Returns `changes` as comparable text: without timestamps, and with the unordered lists sorted.
std::string describe_changes(Changes changes) {
  std::string text =
      fmt::format("{} {} {}", changes.cursor.epoch, changes.cursor.revision, changes.renewal_count);
  for (Delta& delta : changes.deltas) {
    if (delta.from == 0) {
      std::ranges::sort(delta.changes, {}, &Change::key);
    }
    text += "\n" + encode_delta(delta);
  }
  std::ranges::sort(changes.leases, {}, &LeaseInfo::key);
  for (const LeaseInfo& lease : changes.leases) {
    text += fmt::format("\nlease {} {}", lease.key, lease.renewal);
  }
  return text;
}

/// Generates random transactions, most of which are valid for the current `StoreState`.
class TransactionGenerator {
 public:
  TransactionGenerator(const StoreState& state, unsigned seed) : state_(state), random_(seed) {}

  Transaction generate_transaction() {
    Transaction transaction{{draw_cursor(), draw_chance(5), draw_chance(20)}};
    if (draw_chance(50)) {
      transaction.query.lease_filters = {{2s, draw_below(state_.renewal_count + 1)}};
    }
    std::set<std::string> written_keys;
    if (draw_chance(70)) {
      const LeaseRequest& lease = transaction.lease.emplace(draw_lease());
      if (lease.action == LeaseRequest::Action::create) {
        transaction.writes.push_back({lease.key, "created"});
      }
      written_keys.insert(lease.key);
    }
    while (draw_chance(25)) {
      transaction.conditions.push_back(draw_condition());
    }
    for (std::string key; draw_chance(40) && written_keys.insert(key = draw_key()).second;) {
      transaction.writes.push_back(
          {key, draw_chance(75) ? std::optional(std::to_string(random_())) : std::nullopt,
           draw_chance(50) ? "a patch" : ""});
    }
    return transaction;
  }

 private:
  bool draw_chance(unsigned percent) { return draw_below(100) < percent; }
  std::uint64_t draw_below(std::uint64_t bound) { return random_() % bound; }
  std::string draw_key() { return fmt::format("host:1:{:08}", draw_below(6)); }

  Cursor draw_cursor() {
    const Cursor& current_cursor = state_.cursor;
    if (draw_chance(4)) {
      return {draw_chance(50) ? "" : "other", draw_chance(90) ? 0 : state_.first_revision};
    }
    if (state_.log.size() > 1 && draw_chance(30)) {
      const std::size_t age = draw_below(std::min<std::size_t>(state_.log.size() - 1, 9));
      return {current_cursor.epoch,
              state_.log[state_.log.size() - 1 - age].from + (draw_chance(1) ? 1 : 0)};
    }
    return {current_cursor.epoch, current_cursor.revision + (draw_below(300) == 0 ? 1 : 0)};
  }

  LeaseRequest draw_lease() {
    LeaseRequest request{draw_key(), static_cast<LeaseRequest::Action>(draw_below(3)),
                         draw_chance(50) ? 2s : 60s};
    const auto lease = state_.leases.find(request.key);
    const std::uint64_t stored_sequence = lease == state_.leases.end() ? 1 : lease->second.sequence;
    request.sequence = stored_sequence + draw_below(8);
    request.acknowledged_sequence = stored_sequence + (draw_chance(1) ? 1 : 0);
    request.mirror_points = {static_cast<Point>(draw_below(3))};
    return request;
  }

  Condition draw_condition() {
    Condition condition{draw_key(), draw_chance(85) ? 0U : 1U};
    if (draw_chance(50)) {
      condition.field = Condition::Field::renewal;
      const auto lease = state_.leases.find(condition.key);
      condition.expected += lease == state_.leases.end() ? 0 : lease->second.renewal;
    } else if (const auto record = state_.records.find(condition.key);
               record != state_.records.end()) {
      condition.expected += record->second.revision;
    }
    return condition;
  }

  const StoreState& state_;
  std::mt19937_64 random_;
};

class StoreReferenceTest : public StoreTest {};

TEST_P(StoreReferenceTest, RepliesMatchStoreState) {
  const auto store = open_ring();
  StoreState state;
  TransactionGenerator generator(state, 1);
  std::set<CommitResult::Status> statuses;
  std::set<std::string> epochs;
  for (int step = 0; step < 3000 && !HasFailure(); ++step) {
    SCOPED_TRACE(fmt::format("step {}", step));
    Transaction transaction = generator.generate_transaction();
    const CommitResult result = store->commit(transaction, {});
    const Changes& changes = result.changes;
    // The store chooses the time and the epoch's name, so pass its values to the reference.
    const ServerInfo server{StoreTime(Duration(changes.cursor.revision)), "id",
                            changes.cursor.epoch};
    EXPECT_EQ(result.status, state.apply_transaction(transaction, server));
    // The store's log may no longer reach the start of the epoch, in which case it returns a
    // snapshot.
    transaction.query.snapshot =
        transaction.query.snapshot ||
        (transaction.query.cursor.epoch != state.cursor.epoch && changes.deltas.size() == 1);
    EXPECT_EQ(describe_changes(changes),
              describe_changes(state.read_changes(transaction.query, {})));
    statuses.insert(result.status);
    epochs.insert(changes.cursor.epoch);
  }
  EXPECT_EQ(statuses.size(), 4U);
  EXPECT_GT(epochs.size(), 10U);
}

HASHRING_TEST_ON_ANY_STORE(StoreReferenceTest);

}  // namespace
}  // namespace hashring::test
