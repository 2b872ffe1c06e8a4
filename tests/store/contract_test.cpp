// Tests the contract of `MembershipStore`. A store does not parse records, so the values here are
// arbitrary.

#include <gmock/gmock.h>

#include <thread>

#include "store_fixture.h"
#include "test_support/store_watch.h"

namespace hashring::test {
namespace {

using Action = LeaseRequest::Action;
using Status = CommitResult::Status;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class StoreContractTest : public StoreTest {
 protected:
  /// Commits `transaction` at the cursor of the last reply.
  CommitResult commit(Transaction transaction = {}) {
    transaction.query.cursor = cursor_;
    const CommitResult result = store_->commit(transaction, {});
    cursor_ = result.changes.cursor;
    return result;
  }

  Revision put_record(const std::string& key, const std::string& value) {
    EXPECT_EQ(commit({.writes = {{key, value}}}).status, Status::ok);
    return cursor_.revision;
  }

  Changes create_lease(const std::string& key, Duration duration = 60s) {
    const CommitResult result =
        commit({.lease = {{key, Action::create, duration, 1}}, .writes = {{key, "value"}}});
    EXPECT_EQ(result.status, Status::ok);
    return result.changes;
  }

  CommitResult renew_lease(const std::string& key, std::uint64_t sequence,
                           std::uint64_t acknowledged_sequence = 0) {
    return commit({.lease = {{key, Action::renew, 60s, sequence, acknowledged_sequence}}});
  }

  Changes read_snapshot() { return store_->read_changes({.all_leases = true}, {}); }
  std::vector<Change> read_records() { return read_snapshot().deltas.at(0).changes; }

  std::shared_ptr<MembershipStore> store_ = open_ring();
  Cursor cursor_ = store_->commit({}, {}).changes.cursor;
};

TEST_P(StoreContractTest, CreatesRingOnCommitButNotOnRead) {
  const auto other_store = open_ring("-other");
  EXPECT_EQ(other_store->read_changes({}, {}).cursor, Cursor());
  EXPECT_EQ(other_store->read_changes({}, {}).cursor, Cursor());
  const CommitResult first_result = other_store->commit({}, {});
  EXPECT_EQ(first_result.status, Status::wrong_epoch);
  EXPECT_NE(first_result.changes.cursor.epoch, "");
  EXPECT_EQ(other_store->read_changes({}, {}).cursor, first_result.changes.cursor);
}

TEST_P(StoreContractTest, StoresPrintableKeysAndValuesWithRevisions) {
  std::string printable_characters;
  for (char c = ' '; c <= '~'; ++c) {
    printable_characters += c;
  }
  const std::string key = printable_characters.substr(1);
  const Revision first_revision =
      put_record(key, printable_characters + printable_characters + " ");
  const Revision second_revision = put_record("empty", "");
  EXPECT_GT(second_revision, first_revision);
  EXPECT_THAT(read_records(),
              UnorderedElementsAre(
                  Change{Change::Kind::put, key, printable_characters + printable_characters + " ",
                         first_revision},
                  Change{Change::Kind::put, "empty", "", second_revision}));
}

TEST_P(StoreContractTest, RevisionIsAtLeastStoreTime) {
  const StoreTime start_time = commit().changes.now;
  EXPECT_GE(put_record("a", "1"), start_time.time_since_epoch().count());
  EXPECT_LT(cursor_.revision, Revision{1} << 53U);
}

TEST_P(StoreContractTest, LogsAndPushesPatchesAndStoresFullValues) {
  put_record("erased", "1");
  const Cursor previous_cursor = cursor_;
  const auto reader = open_ring();
  const StoreWatch watch(*reader);
  ASSERT_TRUE(watch.wait_for_subscription());
  const CommitResult result = commit(
      {.writes = {{"a", "whole", "patch"}, {"b", "plain"}, {"erased", std::nullopt, "reason"}}});
  const Revision revision = cursor_.revision;
  const Delta expected{previous_cursor.epoch,
                       previous_cursor.revision,
                       revision,
                       {{Change::Kind::patch, "a", "patch", revision},
                        {Change::Kind::put, "b", "plain", revision},
                        {Change::Kind::erase, "erased", "reason", revision}}};
  EXPECT_THAT(result.changes.deltas, ElementsAre(expected));
  EXPECT_THAT(reader->read_changes({previous_cursor}, {}).deltas, ElementsAre(expected));
  EXPECT_TRUE(wait_until([&] { return watch.get_deltas(); }, ElementsAre(expected)));
  EXPECT_THAT(
      reader->read_changes({.cursor = previous_cursor, .snapshot = true}, {}).deltas.at(0).changes,
      UnorderedElementsAre(Field(&Change::data, "whole"), Field(&Change::data, "plain")));
}

TEST_P(StoreContractTest, RenewalIncrementsCounterButNotRevision) {
  const Changes created = create_lease("a");
  const Changes renewed = renew_lease("a", 2).changes;
  EXPECT_EQ(renewed.cursor, created.cursor);
  EXPECT_THAT(renewed.deltas, IsEmpty());
  EXPECT_EQ(renewed.renewal_count, created.renewal_count + 1);
  const LeaseInfo lease = read_snapshot().leases.at(0);
  EXPECT_EQ(lease.renewal, renewed.renewal_count);
  EXPECT_GE(lease.renewed_at, created.now);
  EXPECT_LE(lease.renewed_at, renewed.now);
}

TEST_P(StoreContractTest, ListsLeasesMatchingFilter) {
  create_lease("old");
  create_lease("short", 2s);
  const std::uint64_t sampled_renewal_count = create_lease("renewed").renewal_count;
  renew_lease("renewed", 2);
  const auto list_leases = [&](std::vector<LeaseFilter> filters) {
    return commit({.query = {.lease_filters = std::move(filters)}}).changes.leases;
  };
  EXPECT_THAT(list_leases({}), IsEmpty());
  EXPECT_THAT(list_leases({{60s, sampled_renewal_count}}),
              ElementsAre(Field(&LeaseInfo::key, "old")));
  EXPECT_THAT(list_leases({{2s, sampled_renewal_count}}),
              ElementsAre(Field(&LeaseInfo::key, "short")));
}

TEST_P(StoreContractTest, RejectsRenewalWithStaleSequenceOrMissingLease) {
  create_lease("a");
  EXPECT_EQ(renew_lease("a", 5).status, Status::ok);
  EXPECT_EQ(commit({.lease = {{"a", Action::renew, 60s, 5}}, .writes = {{"a", "late"}}}).status,
            Status::conflict);
  EXPECT_THAT(read_records(), ElementsAre(Field(&Change::data, "value")));
  commit({.writes = {{"a"}}});
  EXPECT_EQ(renew_lease("a", 6, 5).status, Status::no_lease);
  EXPECT_THAT(read_snapshot().leases, IsEmpty());
}

TEST_P(StoreContractTest, AppliesTransactionOnlyIfAllConditionsAreMet) {
  const Revision revision = put_record("guard", "1");
  const std::uint64_t renewal = create_lease("a").renewal_count;
  const auto try_write = [&](std::vector<Condition> conditions) {
    return commit({.lease = {{"b", Action::create, 60s, 1}},
                   .conditions = std::move(conditions),
                   .writes = {{"b", "1"}}})
        .status;
  };
  const Condition same_renewal{"a", renewal, Condition::Field::renewal};
  EXPECT_EQ(try_write({same_renewal, {"guard", revision - 1}}), Status::conflict);
  EXPECT_EQ(try_write({{"guard", 0}}), Status::conflict);
  EXPECT_EQ(try_write({{"a", renewal + 1, Condition::Field::renewal}}), Status::conflict);
  EXPECT_EQ(read_snapshot().renewal_count, renewal);
  EXPECT_EQ(try_write({same_renewal, {"guard", revision}, {"missing", 0}}), Status::ok);
}

TEST_P(StoreContractTest, RejectsWriteFromEarlierEpoch) {
  const Cursor current_cursor = cursor_;
  cursor_ = {"earlier", 1};
  EXPECT_EQ(commit({.writes = {{"a", "1"}}}).status, Status::wrong_epoch);
  EXPECT_EQ(cursor_, current_cursor);
}

TEST_P(StoreContractTest, BeginsEpochWhenCallerCursorIsNotInHistory) {
  const auto expect_new_epoch = [&](const Cursor& caller_cursor) {
    const Cursor previous_cursor = std::exchange(cursor_, caller_cursor);
    EXPECT_EQ(store_->read_changes({caller_cursor}, {}).cursor, previous_cursor);
    const CommitResult result = commit({.writes = {{"rejected", "1"}}});
    EXPECT_EQ(result.status, Status::wrong_epoch);
    EXPECT_NE(cursor_.epoch, previous_cursor.epoch);
    EXPECT_GT(cursor_.revision, std::max(previous_cursor.revision, caller_cursor.revision));
    EXPECT_FALSE(result.changes.no_earlier_members);
  };
  std::this_thread::sleep_for(1ms);  // Leaves a gap between two revisions.
  expect_new_epoch({cursor_.epoch, put_record("a", "1") - 1});
  expect_new_epoch({"another", cursor_.revision});
  expect_new_epoch({cursor_.epoch, cursor_.revision + 3'600'000'000});
}

TEST_P(StoreContractTest, BeginsEpochWhenAcknowledgedRenewalIsMissing) {
  const std::string epoch = create_lease("a").cursor.epoch;
  EXPECT_EQ(renew_lease("a", 2, 1).status, Status::ok);
  EXPECT_EQ(renew_lease("a", 4, 3).status, Status::wrong_epoch);
  EXPECT_NE(cursor_.epoch, epoch);
}

TEST_P(StoreContractTest, NewEpochClearsLeasedRecordsAndReturnsLogFromStart) {
  const Revision unleased_revision = put_record("unleased", "kept");
  const Cursor earlier_cursor = create_lease("leased").cursor;
  const StoreWatch watch(*store_);
  ASSERT_TRUE(watch.wait_for_subscription());
  ++cursor_.revision;
  const Revision first_revision = commit().changes.cursor.revision;
  EXPECT_TRUE(wait_until([&] { return watch.get_notice_count(); }, testing::Gt(0)));
  put_record("later", "1");

  const Changes changes = store_->read_changes({.cursor = earlier_cursor, .all_leases = true}, {});
  EXPECT_THAT(changes.leases, IsEmpty());
  ASSERT_THAT(changes.deltas,
              ElementsAre(Field(&Delta::from, 0), Field(&Delta::from, first_revision)));
  EXPECT_THAT(changes.deltas[0].changes,
              UnorderedElementsAre(Change{Change::Kind::put, "unleased", "kept", unleased_revision},
                                   Change{Change::Kind::put, "leased", "", first_revision}));
}

TEST_P(StoreContractTest, TruncatesLogAndReturnsSnapshotToLaggingCaller) {
  put_record("a", "first");
  const Cursor lagging_cursor = cursor_;
  for (int count = 0; count < 4200; ++count) {
    put_record("a", std::to_string(count));
  }
  const Cursor current_cursor = std::exchange(cursor_, lagging_cursor);
  const CommitResult result = commit();
  EXPECT_EQ(cursor_, current_cursor);
  ASSERT_THAT(result.changes.deltas, ElementsAre(Field(&Delta::from, 0)));
  EXPECT_THAT(result.changes.deltas[0].changes, ElementsAre(Field(&Change::data, "4199")));
}

TEST_P(StoreContractTest, IsolatesRingsByName) {
  for (const std::string suffix : {"2", "/../x", " b\n\"'", "-кольцо"}) {
    const auto other_store = open_ring(suffix);
    const Cursor cursor = other_store->commit({}, {}).changes.cursor;
    EXPECT_EQ(other_store->commit({.query = {cursor}, .writes = {{"a", "1"}}}, {}).status,
              Status::ok);
  }
  EXPECT_THAT(commit().changes.deltas, IsEmpty());
}

TEST_P(StoreContractTest, ConcurrentCompareAndSwapsLoseNoUpdate) {
  put_record("counter", "0");
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([store = open_ring()] {
        // The padding makes the local store replace its file several times.
        for (int success_count = 0; success_count < 50;) {
          const Changes changes = store->read_changes({}, {});
          const Change counter = changes.deltas.at(0).changes.at(0);
          const std::string next_value =
              std::to_string(std::stoi(counter.data) + 1) + std::string(2000, ' ');
          const Transaction transaction{.query = {changes.cursor},
                                        .conditions = {{"counter", counter.revision}},
                                        .writes = {{"counter", next_value, "+1"}}};
          success_count += store->commit(transaction, {}).status == Status::ok ? 1 : 0;
        }
      });
    }
  }
  EXPECT_EQ(std::stoi(read_records().at(0).data), 200);
  EXPECT_EQ(read_snapshot().cursor.epoch, cursor_.epoch);
}

HASHRING_TEST_ON_ANY_STORE(StoreContractTest);

}  // namespace
}  // namespace hashring::test
