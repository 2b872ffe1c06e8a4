// Tests heartbeats, retries, claims and expiry. The lease is 60 s unless a test sets another.

#include "protocol_fixture.h"

namespace hashring::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class NodeProtocolTest : public ProtocolTest {
 protected:
  NodeProtocolTest() {
    node_.log.clear();
    node_.requests.clear();
  }

  /// Disconnects `failing_node` after its next renewal, and adds `clock_jump` to the store's clock.
  /// Returns the time from that renewal until `node_` owns the whole ring.
  Duration measure_takeover(TestNode& failing_node, Duration clock_jump = {}) {
    failing_node.requests.clear();
    run_until([&] { return !failing_node.requests.empty(); });
    failing_node.link = LinkState::down;
    store_->now += clock_jump;
    return run_until([&] { return node_.get_active_ranges() == whole_ring; });
  }

  TestNode& node_ = add_node(100);
};

TEST_F(NodeProtocolTest, HeartbeatConfirmsPrimaryAndWritesNoRecord) {
  run_for(60s);
  EXPECT_EQ(node_.requests.size(), 6U);
  for (const auto& [time, request] : node_.requests) {
    EXPECT_TRUE(request.transaction.query.confirm_primary);
    EXPECT_THAT(request.transaction.writes, IsEmpty());
  }
}

TEST_F(NodeProtocolTest, WriteWithoutPrimaryConfirmationDoesNotExtendDeadline) {
  const auto deadline = node_.protocol.get_deadline();
  run_for(5s);
  add_node(200);
  ASSERT_EQ(node_.requests.size(), 1U);
  EXPECT_FALSE(node_.requests[0].request.transaction.query.confirm_primary);
  EXPECT_EQ(node_.protocol.get_deadline(), deadline);
}

TEST_F(NodeProtocolTest, RetriesWithExponentialBackoffFromOneToTenSeconds) {
  node_.link = LinkState::down;
  run_for(1h);
  EXPECT_EQ(node_.get_log_messages(LogLevel::warning).size(), node_.requests.size());
  Duration max_backoff = 1s;
  Duration longest_backoff{};
  for (std::size_t index = 1; index < node_.requests.size(); ++index) {
    const Duration backoff = node_.requests[index].time - node_.requests[index - 1].time;
    EXPECT_LE(backoff, max_backoff);
    longest_backoff = std::max(longest_backoff, backoff);
    max_backoff = std::min<Duration>(2 * max_backoff, 10s);
  }
  EXPECT_GT(longest_backoff, 9s);
}

TEST_F(NodeProtocolTest, LosesClaimsAtOwnershipTimeoutAndLogsOneError) {
  const Token token = node_.protocol.get_active_claims().front().token;
  node_.link = LinkState::down;
  EXPECT_EQ(run_until([&] { return node_.get_active_ranges().empty(); }), 50s - 1ms);
  run_for(5min);
  node_.link = LinkState::up;
  run_for(11s);
  EXPECT_THAT(node_.get_log_messages(LogLevel::error),
              ElementsAre(HasSubstr("expired 0s ago: connection refused")));
  EXPECT_THAT(node_.get_log_messages(LogLevel::info),
              ElementsAre(HasSubstr("re-established the lease"), HasSubstr("acquired 100.00%")));
  EXPECT_GT(node_.protocol.get_active_claims().front().token, token);
}

TEST_F(NodeProtocolTest, KeepsClaimsDuringOutageOfOneThirdLease) {
  const std::vector<Claim> claims = node_.protocol.get_active_claims();
  for (int iteration = 0; iteration < 200; ++iteration) {
    node_.link = LinkState::down;
    run_for(20s);
    node_.link = LinkState::up;
    run_for(11s + iteration * 50ms);
  }
  EXPECT_EQ(node_.protocol.get_active_claims(), claims);
}

TEST_F(NodeProtocolTest, KeepsMemberIdAfterLongStoreOutage) {
  TestNode& other_node = add_node(200);
  const MemberId id = other_node.protocol.get_membership().get_id();
  node_.link = other_node.link = LinkState::down;
  run_for(5min);
  node_.link = LinkState::up;
  run_for(20s);
  other_node.link = LinkState::up;
  run_for(20s);
  EXPECT_EQ(other_node.protocol.get_stats(now_).member, id);
}

TEST_F(NodeProtocolTest, StopsRenewingWhileRepliesAreLost) {
  node_.link = LinkState::replies_lost;
  const std::uint64_t renewal_count = store_->state.renewal_count;
  run_for(5min);
  EXPECT_EQ(store_->state.renewal_count, renewal_count + 1);
}

TEST_F(NodeProtocolTest, AppliesMissedPushAtNextHeartbeat) {
  node_.receives_pushes = false;
  add_node(200);
  run_for(10s);
  EXPECT_THAT(node_.get_log_messages(LogLevel::info), ElementsAre(HasSubstr("joined")));
  EXPECT_THAT(node_.get_active_ranges(), ElementsAre(Range{100, 199}));
}

TEST_F(NodeProtocolTest, TakesOverWithin13TwelfthsOfLeaseAtAnyHeartbeatPhase) {
  for (const Duration lease : {60s, 2s}) {
    for (int iteration = 0; iteration < 40; ++iteration) {
      run_for(iteration * 257ms);
      TestNode& failing_node = add_node(200, lease);
      run_for(lease / 2);
      EXPECT_THAT(measure_takeover(failing_node),
                  testing::AllOf(testing::Ge(lease), testing::Le(lease * 13 / 12)));
      nodes_.pop_back();
    }
  }
}

TEST_F(NodeProtocolTest, StoreClockJumpNeitherCausesNorPreventsExpiry) {
  for (const Duration clock_jump : {1h, -1h}) {
    TestNode& other_node = add_node(200);
    store_->now += clock_jump;
    run_for(5min);
    EXPECT_EQ(other_node.protocol.get_stats(now_).leases_lost, 0U);
    EXPECT_THAT(measure_takeover(other_node, clock_jump),
                testing::AllOf(testing::Ge(55s), testing::Le(70s)));
    nodes_.pop_back();
  }
}

TEST_F(NodeProtocolTest, ReclaimsReassignedRangeOnlyAfterDraining) {
  const Token token = node_.protocol.get_active_claims().front().token;
  node_.drains_immediately = false;
  add_node(200).link = LinkState::down;
  run_for(2min);  // The other member expires while the released range is still draining.
  EXPECT_THAT(node_.get_active_ranges(), ElementsAre(Range{100, 199}));

  for (const Claim& claim : node_.released) {
    node_.protocol.on_drained(claim.range, now_);
  }
  run_for(1ms);
  const std::vector<Claim> claims = node_.protocol.get_active_claims();
  ASSERT_EQ(claims.size(), 3U);
  EXPECT_GT(claims[0].token, token);
  EXPECT_EQ(claims[1].token, token);
}

TEST_F(NodeProtocolTest, ContinuesHeartbeatsAfterSubscriptionFailsDuringJoin) {
  TestNode& other_node = nodes_.emplace_back(200, 60s, 99);
  other_node.protocol.on_subscribed();
  store_->before_next_commit = [&] {
    other_node.protocol.on_subscription_failure(std::make_exception_ptr(StoreError("closed")));
  };
  run_for(2min);
  EXPECT_FALSE(other_node.get_active_ranges().empty());
}

TEST_F(NodeProtocolTest, LeavesWithOneRequestWhenClaimsDrainImmediately) {
  node_.protocol.stop(now_);
  run_for(1s);
  EXPECT_TRUE(node_.protocol.is_finished());
  EXPECT_EQ(node_.requests.size(), 1U);
  EXPECT_THAT(node_.get_log_messages(LogLevel::error), IsEmpty());
  EXPECT_THAT(store_->state.leases, IsEmpty());
}

TEST_F(NodeProtocolTest, IgnoresUnknownRecordsAndFields) {
  const Transaction newer_release_write{
      .query = {store_->state.cursor},
      .lease = {{"later:1:0", LeaseRequest::Action::create, 60s, 1}},
      .writes = {{"later:1:0", "zone=eu lease=60000000 hasher=h weight=1 points=200 pins=1,2"},
                 {"pin/7", "instance=a"}}};
  ASSERT_EQ(store_->commit(newer_release_write, {}).status, CommitResult::Status::ok);
  run_for(10s);
  EXPECT_THAT(node_.get_active_ranges(), ElementsAre(Range{100, 199}));
  EXPECT_THAT(node_.get_log_messages(LogLevel::warning), IsEmpty());
}

TEST_F(NodeProtocolTest, DoesNotJoinRingThatRequiresNewerReader) {
  store_->commit({.query = {store_->state.cursor}, .writes = {{"ring", "oldest_reader=3"}}}, {});
  const TestNode& other_node = add_node(200);
  EXPECT_THAT([&] { std::rethrow_exception(other_node.protocol.get_join_error()); },
              testing::ThrowsMessage<ConfigError>(HasSubstr("upgrade hashring")));
  EXPECT_EQ(store_->state.leases.size(), 1U);
}

TEST(PlacementJob, RemovesOccupiedAndDuplicatePoints) {
  const PlacementJob job{PlacementJob::Kind::join,
                         std::make_shared<Layout>(Layout{{Peer()}, Ring({{7, 0}})})};
  EXPECT_THAT(*run_placement_job(FixedPointsPolicy({9, 5, 7, 9}), job, {}).points,
              ElementsAre(5, 9));
}

}  // namespace
}  // namespace hashring::test
