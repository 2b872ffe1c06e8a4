// Tests when an epoch is verified after a data loss, and what a new member may do after a rollback.

#include "protocol_fixture.h"
#include "test_support/matchers.h"

namespace hashring::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class RecoveryTest : public ProtocolTest {
 protected:
  /// Starts a node, and returns the time until it has a range.
  Duration measure_join(Point point = 300, Duration lease = 60s) {
    const TestNode& node = add_node(point, lease);
    return run_until([&] { return !node.get_active_ranges().empty(); });
  }

  TestNode& first_node_ = add_node(100);
  TestNode& second_node_ = add_node(200);
  RingView view_{{.store = store_}};
};

TEST_F(RecoveryTest, EndsImmediatelyAndKeepsClaimsWhenAllMembersResume) {
  const std::vector<Claim> claims = first_node_.protocol.get_active_claims();
  replace_store({}, "second");
  EXPECT_EQ(measure_join(), 0s);
  EXPECT_EQ(first_node_.protocol.get_active_claims(), claims);
  EXPECT_THAT(second_node_.get_log_messages(LogLevel::error), IsEmpty());
}

TEST_F(RecoveryTest, EndsImmediatelyWhenMissingMemberHasNoClaims) {
  view_.request_weight("host:200", 0);
  run_for(10s);
  const MemberId id = second_node_.protocol.get_membership().get_id();
  second_node_.link = LinkState::down;
  replace_store({}, "second");
  EXPECT_EQ(measure_join(), 0s);

  second_node_.link = LinkState::up;
  run_for(10s);
  EXPECT_EQ(second_node_.protocol.get_stats(now_).member, id);
  EXPECT_EQ(second_node_.protocol.get_weight(), 0);
  EXPECT_THAT(second_node_.get_log_messages(LogLevel::error), IsEmpty());
}

TEST_F(RecoveryTest, EndsImmediatelyWhenLegacyNodesOwnRanges) {
  store_->legacy_replicas = {{400, "old:1:00000000", store_->now + 1h}};
  run_for(10s);
  replace_store({}, "second");
  EXPECT_EQ(measure_join(), 0s);
}

TEST_F(RecoveryTest, EndsImmediatelyDuringHandover) {
  second_node_.link = LinkState::down;
  view_.request_weight("host:100", 0);
  run_for(10s);  // `first_node_` releases its range, and `second_node_` cannot claim it yet.
  replace_store({}, "second");
  second_node_.link = LinkState::up;
  EXPECT_LT(run_until([&] { return second_node_.get_active_ranges() == whole_ring; }), 11s);
}

TEST_F(RecoveryTest, CountsClaimsOfMemberThatStoppedAfterResuming) {
  const TestNode& drained_node = add_node(150);
  view_.request_weight(drained_node.protocol.get_membership().get_id(), 0);
  run_for(10s);
  // The drained node never resumes, so only claim coverage can end the recovery.
  nodes_.pop_back();
  second_node_.link = LinkState::down;
  replace_store({}, "second");
  run_for(1ms);
  first_node_.protocol.stop(now_);
  run_for(1ms);
  ASSERT_TRUE(first_node_.protocol.is_finished());
  second_node_.link = LinkState::up;
  EXPECT_LT(run_until([&] { return second_node_.get_active_ranges() == whole_ring; }), 2s);
}

TEST_F(RecoveryTest, WaitsOneLeaseWhenMemberIsMissing) {
  second_node_.link = LinkState::down;
  replace_store({}, "second");
  EXPECT_EQ(measure_join(), 60s - 1ms);
  EXPECT_THAT(first_node_.get_log_messages(LogLevel::error), IsEmpty());
}

TEST_F(RecoveryTest, WaitsForLongestLeaseReportedByResumedMember) {
  second_node_.link = LinkState::down;
  replace_store({}, "second");
  run_for(1ms);
  EXPECT_GE(measure_join(300, 1s), 59s);
}

TEST_F(RecoveryTest, NewRingWaitsOneLeaseAndLogsInitCommand) {
  nodes_.clear();
  replace_store({}, "second");
  const TestNode& node = add_node(300);
  EXPECT_THAT(node.get_log_messages(LogLevel::warning),
              ElementsAre(testing::AllOf(HasSubstr("waiting 60s"), HasSubstr("hashring init"))));
  EXPECT_EQ(run_until([&] { return !node.get_active_ranges().empty(); }), 60s - 1ms);
}

TEST_F(RecoveryTest, InitializeDoesNotModifyVerifiedRing) {
  const Cursor cursor = store_->state.cursor;
  EXPECT_FALSE(view_.initialize_ring());
  EXPECT_EQ(store_->state.cursor, cursor);
}

TEST_F(RecoveryTest, InitializeThrowsWhenEarlierMemberIsKnown) {
  first_node_.link = second_node_.link = LinkState::down;
  replace_store(store_->state, "promoted");
  EXPECT_THAT([&] { view_.initialize_ring(); }, throws_with_message<Error>("is not new"));
  first_node_.link = LinkState::up;
  replace_store({}, "empty");
  run_for(1ms);
  EXPECT_THAT([&] { view_.initialize_ring(); }, throws_with_message<Error>("is not new"));
}

TEST_F(RecoveryTest, NewMemberDoesNotAcquireOwnedRangeAfterRollback) {
  first_node_.link = LinkState::down;
  second_node_.protocol.stop(now_);
  run_for(1ms);
  const StoreState backup = store_->state;
  first_node_.link = LinkState::up;
  run_until([&] { return first_node_.get_active_ranges() == whole_ring; });

  first_node_.link = LinkState::down;
  replace_store(backup, "first");
  measure_join();
  EXPECT_THAT(first_node_.get_active_ranges(), IsEmpty());
}

TEST_F(RecoveryTest, NewMemberDefersExpiryOfShortLeaseAfterRollback) {
  nodes_.pop_front();
  run_for(2min);
  TestNode& short_lease_node = add_node(250, 2s);
  second_node_.protocol.stop(now_);
  run_for(1s);
  const StoreState backup = store_->state;
  TestNode& partitioned_node = add_node(280);
  short_lease_node.protocol.stop(now_);
  run_until([&] { return partitioned_node.get_active_ranges() == whole_ring; });

  partitioned_node.link = LinkState::down;
  replace_store(backup, "first");
  measure_join();
  EXPECT_THAT(partitioned_node.get_active_ranges(), IsEmpty());
}

TEST_F(RecoveryTest, NewMemberReissuesTokensAfterLongHistoryCheck) {
  first_node_.link = second_node_.link = LinkState::down;
  const TestNode& node = add_node(300);
  run_for(50s);
  const auto max_former_primary_token = static_cast<Token>(store_->now.time_since_epoch().count());
  run_until([&] { return node.get_active_ranges() == whole_ring; });
  ASSERT_EQ(node.get_active_ranges(), whole_ring);
  for (const Claim& claim : node.protocol.get_active_claims()) {
    EXPECT_GT(claim.token, max_former_primary_token);
  }
}

TEST_F(RecoveryTest, MemberRemovedByRollbackDiscardsExpirySamples) {
  const StoreState backup = store_->state;
  TestNode& removed_node = add_node(150);
  run_for(5min);
  first_node_.link = second_node_.link = LinkState::down;
  store_->state = backup;
  // Truncate the log past the member's revision, so that the store cannot detect the rollback.
  store_->state.max_log_size = 1;
  for (int count = 0; count < 2; ++count) {
    store_->commit({.query = {store_->state.cursor}, .writes = {{"other", ""}}}, {});
  }
  run_until([&] { return removed_node.get_active_ranges().empty(); });
  run_until([&] { return !removed_node.get_active_ranges().empty(); });
  EXPECT_THAT(first_node_.get_active_ranges(), IsEmpty());
}

TEST_F(RecoveryTest, MemberLosesClaimsWhenEpochIsVerifiedBeforeResume) {
  first_node_.link = second_node_.link = LinkState::down;
  replace_store({}, "second");
  view_.initialize_ring();
  const TestNode& node = add_node(300);
  first_node_.link = LinkState::up;
  run_for(2s);
  EXPECT_THAT(first_node_.get_log_messages(LogLevel::error),
              ElementsAre(HasSubstr("before it resumed")));
  EXPECT_THAT(first_node_.get_active_ranges(), ElementsAre(Range{100, 299}));
  EXPECT_THAT(node.get_active_ranges(), ElementsAre(Range{0, 99}, Range{300, last_point}));
}

TEST_F(RecoveryTest, AcknowledgesJoinThatCausesNoRelease) {
  store_->legacy_replicas = {{250, "old:1:00000000", store_->now + 1h}};
  run_for(10s);
  second_node_.requests.clear();
  EXPECT_LT(measure_join(), 50ms);
  run_for(1s);
  EXPECT_THAT(second_node_.requests, IsEmpty())
      << "only the earliest member should acknowledge the join";
}

}  // namespace
}  // namespace hashring::test
