// Tests the store under server failures, network failures, data loss and unexpected data.

#include <fmt/format.h>

#include <numeric>

#include "node_group.h"
#include "store_helpers.h"
#include "test_support/fault_proxy.h"

namespace hashring::test {
namespace {

using Direction = FaultProxy::Direction;

class FaultTest : public testing::Test {
 protected:
  ScriptedMember make_proxied_member(Duration timeout) {
    return ScriptedMember(open_store(proxy_.get_url(), {.attempt = timeout}));
  }

  RedisServer server_{{"--lua-time-limit", "10"}};
  FaultProxy proxy_{server_.get_port()};
  ScriptedMember member_ = make_proxied_member(20s);
};

TEST_F(FaultTest, ReportsAddressOfUnreachableServer) {
  proxy_.refuse_connections();
  EXPECT_EQ(
      get_error_message<StoreError>([&] { member_.refresh_cache(); }),
      fmt::format("cannot reach Redis at 127.0.0.1:{}: Connection refused", proxy_.get_port()));
  proxy_.clear_faults();
  EXPECT_EQ(member_.join_ring({1}).status, CommitStatus::ok);
}

TEST_F(FaultTest, RejectsReplyTruncatedAtAnyByte) {
  member_.join_ring({1, 2});
  const auto read_ring = [&] { return member_.store->read_changes({}, {}); };
  const std::uint64_t initial_byte_count = proxy_.get_forwarded_byte_count(Direction::replies);
  const Changes expected_changes = read_ring();
  const std::uint64_t reply_size =
      proxy_.get_forwarded_byte_count(Direction::replies) - initial_byte_count;
  for (std::size_t byte_count = 0; byte_count < reply_size; ++byte_count) {
    proxy_.close_after(byte_count, byte_count % 2 == 0);
    EXPECT_THROW(read_ring(), StoreError) << byte_count;
  }
  EXPECT_TRUE(read_ring().deltas == expected_changes.deltas);
}

TEST_F(FaultTest, DiscardsReplyThatArrivesAfterTimeout) {
  ScriptedMember short_timeout_member = make_proxied_member(1s);
  short_timeout_member.join_ring({1});
  proxy_.block_traffic(Direction::replies);
  EXPECT_THAT(get_error_message<StoreError>([&] { short_timeout_member.renew_lease(); }),
              HasSubstr("timed out"));
  proxy_.clear_faults();
  EXPECT_EQ(short_timeout_member.set_points({2}).changes.deltas.size(), 1U);
}

TEST_F(FaultTest, AppliesTimeoutToEachRoundTrip) {
  // SELECT, EVALSHA and EVAL each take less than the timeout, but their sum exceeds it.
  proxy_.set_delay(400ms);
  EXPECT_NO_THROW(
      ScriptedMember(open_store(proxy_.get_url() + "/1", {.attempt = 2s})).refresh_cache());
}

TEST_F(FaultTest, ReconnectsOnlyToConfirmPrimary) {
  member_.join_ring({1});
  EXPECT_EQ(proxy_.get_accepted_connection_count(), 1U);
  member_.confirms_primary = true;
  member_.renew_lease();
  EXPECT_EQ(proxy_.get_accepted_connection_count(), 2U);
}

TEST_F(FaultTest, StopRequestCancelsRequestsAndSubscriptions) {
  const ScriptedMember long_timeout_member = make_proxied_member(1h);
  StoreWatch established_watch(*long_timeout_member.store);
  ASSERT_TRUE(established_watch.wait_for_subscription());
  proxy_.block_traffic();
  StoreWatch pending_watch(*member_.store);
  std::jthread request_thread([&](const std::stop_token& stop) {
    EXPECT_THAT(
        get_error_message<StoreError>([&] { long_timeout_member.store->read_changes({}, stop); }),
        HasSubstr("cancelled"));
  });
  ASSERT_TRUE(wait_until([&] { return proxy_.get_accepted_connection_count(); }, 3));
  const LocalTime start_time = LocalClock::now();
  established_watch.stop();
  pending_watch.stop();
  EXPECT_LT(LocalClock::now() - start_time, 5s) << "without cancellation, the timeout is 10 s";
  EXPECT_EQ(established_watch.get_error() + pending_watch.get_error(), "");
}

TEST_F(FaultTest, DetectsUnresponsiveSubscription) {
  const ScriptedMember short_timeout_member = make_proxied_member(100ms);
  const StoreWatch watch(*short_timeout_member.store);
  ASSERT_TRUE(watch.wait_for_subscription());
  proxy_.blackhole_connections();
  ASSERT_TRUE(watch.wait_for_error());
  EXPECT_THAT(watch.get_error(), HasSubstr("timed out"));
}

TEST_F(FaultTest, RequestSucceedsAfterIdleDisconnectAndScriptFlush) {
  member_.join_ring({1});
  server_.run_cli({"SCRIPT", "FLUSH"});
  const StoreWatch watch(*member_.store);
  ASSERT_TRUE(watch.wait_for_subscription());
  proxy_.reset_connections();
  EXPECT_TRUE(watch.wait_for_error());
  EXPECT_EQ(member_.renew_lease().status, CommitStatus::ok);
}

TEST_F(FaultTest, TransientErrorsThrowStoreErrorAndKeepEpoch) {
  const std::string epoch = member_.join_ring({1}).changes.cursor.epoch;
  const auto expect_outage = [&](const char* error_code,
                                 const std::vector<std::string>& recovery_command) {
    EXPECT_THAT(get_error_message<StoreError>([&] { member_.renew_lease(); }),
                HasSubstr(error_code));
    server_.run_cli(recovery_command);
    EXPECT_TRUE(wait_for_reply(server_, {"PING"}, "PONG"));
    EXPECT_EQ(member_.renew_lease().changes.cursor.epoch, epoch) << error_code;
  };
  server_.run_cli({"REPLICAOF", "127.0.0.1", std::to_string(reserve_free_port())});
  expect_outage("READONLY", {"REPLICAOF", "NO", "ONE"});
  const Process busy_client(
      {{"redis-cli", "-u", server_.get_url(), "EVAL", "while true do end", "0"}});
  ASSERT_TRUE(wait_for_reply(server_, {"PING"}, StartsWith("BUSY")));
  expect_outage("BUSY", {"SCRIPT", "KILL"});
}

TEST(ServerRestartTest, ThrowsStoreErrorWhileLoadingThenBeginsEpoch) {
  // While Redis loads a snapshot, it processes commands after every 2 MB.
  RedisServer server({"--key-load-delay", "200000", "--rdbcompression", "no"});
  ScriptedMember member(open_store(server.get_url()));
  const std::string epoch = member.join_ring({1}).changes.cursor.epoch;
  server.run_cli({"EVAL", "for i = 1, 40 do redis.call('SETRANGE', i, 1e6, 'x') end", "0"});
  server.run_cli({"SAVE"});
  server.kill();
  server.start();
  EXPECT_THAT(get_error_message<StoreError>([&] { member.refresh_cache(); }), HasSubstr("LOADING"));
  server.run_cli({"CONFIG", "SET", "key-load-delay", "0"});
  ASSERT_TRUE(wait_for_reply(server, {"PING"}, "PONG", 120s));
  EXPECT_NE(member.refresh_cache().cursor.epoch, epoch);
  EXPECT_TRUE(member.cache.is_recovering());
}

TEST_F(FaultTest, NodesKeepRangesDuringShortOutage) {
  NodeGroup group(9s);
  group.add_node(server_.get_url());
  const Node& node = group.add_node(server_.get_url());
  ASSERT_TRUE(group.wait_for_stable_ownership());
  const std::vector<Range> ranges = node.ranges();
  server_.run_cli({"CONFIG", "SET", "min-replicas-to-write", "1"});
  EXPECT_TRUE(remains_true_for(2s, [&] { return node.ranges(); }, ranges));
  server_.run_cli({"CONFIG", "SET", "min-replicas-to-write", "0"});
  group.add_node(server_.get_url());
  EXPECT_TRUE(group.wait_for_stable_ownership());
  EXPECT_EQ(group.get_loss_count(), 0);
}

TEST_F(FaultTest, BeginsEpochWhenRecordsOrLeasesAreDeleted) {
  for (const char* suffix : {"", ".leases"}) {
    const std::string epoch = member_.join_ring({1}).changes.cursor.epoch;
    ASSERT_EQ(server_.run_cli({"DEL", state_key + suffix}), "1");
    EXPECT_NE(member_.store->commit({}, {}).changes.cursor.epoch, epoch) << suffix;
  }
}

TEST_F(FaultTest, ReturnsSnapshotWhenLogIsDeleted) {
  const Cursor join_cursor = member_.join_ring({1}).changes.cursor;
  member_.set_points({2});
  ASSERT_EQ(server_.run_cli({"DEL", state_key + ".log"}), "1");
  const CommitResult result = member_.store->commit({.query = {join_cursor}}, {});
  EXPECT_EQ(result.status, CommitStatus::ok);
  EXPECT_EQ(result.changes.deltas.at(0).from, 0U);
}

TEST_F(FaultTest, NodesKeepKeysAfterEviction) {
  NodeGroup group(6s);
  group.add_node(server_.get_url());
  group.add_node(server_.get_url());
  server_.run_cli({"CONFIG", "SET", "maxmemory-policy", "allkeys-random"});
  server_.run_cli({"CONFIG", "SET", "maxmemory", "1"});
  ASSERT_TRUE(wait_for_reply(server_, {"DBSIZE"}, "0"));
  server_.run_cli({"CONFIG", "SET", "maxmemory", "0"});
  group.add_node(server_.get_url());
  EXPECT_TRUE(group.wait_for_stable_ownership());
  EXPECT_EQ(group.get_loss_count(), 0);
}

TEST_F(FaultTest, BeginsEpochAfterPartialScriptFailure) {
  const std::string epoch = member_.join_ring({1}).changes.cursor.epoch;
  server_.run_cli({"ACL", "SETUSER", "default", "-zrem"});
  EXPECT_THROW(member_.leave_ring(), ConfigError);
  EXPECT_THAT(get_error_message<ConfigError>([&] { member_.refresh_cache(); }), HasSubstr("ZREM"));
  server_.run_cli({"ACL", "SETUSER", "default", "+zrem"});
  EXPECT_NE(member_.refresh_cache().cursor.epoch, epoch);
}

TEST_F(FaultTest, IgnoresDeltasFromOtherDatabases) {
  const StoreWatch watch(*member_.store);
  ASSERT_TRUE(watch.wait_for_subscription());
  ScriptedMember(open_store(server_.get_url() + "/1"), "other:2:0000000b").join_ring({5});
  const Cursor join_cursor = member_.join_ring({1}).changes.cursor;
  ASSERT_TRUE(watch.wait_for_revision(join_cursor.revision));
  EXPECT_THAT(watch.get_deltas(), testing::Each(testing::Field(&Delta::epoch, join_cursor.epoch)));
  EXPECT_EQ(watch.get_notice_count(), 1) << "only the first epoch of this ring causes a notice";
}

TEST_F(FaultTest, TreatsDeltaInOtherFormatAsNotice) {
  const StoreWatch watch(*member_.store);
  ASSERT_TRUE(watch.wait_for_subscription());
  server_.run_cli({"PUBLISH", state_key + ".deltas.0", "1 a.b 3 17 17 0"});
  EXPECT_TRUE(wait_until([&] { return watch.get_notice_count(); }, 1));
}

TEST_F(FaultTest, DoesNotModifyKeyOfOtherType) {
  for (const std::string& key : {std::string("ring"), state_key, state_key + ".log"}) {
    server_.run_cli({"FLUSHALL"});
    server_.run_cli({"SET", key, "unrelated"});
    EXPECT_THAT(get_error_message<ConfigError>([&] { member_.refresh_cache(); }),
                HasSubstr("kind of value"));
    EXPECT_EQ(server_.run_cli({"KEYS", "*"}), key);
    EXPECT_EQ(server_.run_cli({"GET", key}), "unrelated");
  }
}

TEST_F(FaultTest, DoesNotModifyUnrelatedSortedSet) {
  server_.run_cli({"ZADD", "ring", "3", "account:1", "5", "account:2"});
  EXPECT_THAT(get_error_message<ConfigError>([&] { member_.refresh_cache(); }),
              HasSubstr("is not a ring"));
  EXPECT_EQ(server_.run_cli({"KEYS", "*"}), "ring");
}

TEST_F(FaultTest, JoinsLegacyRingWhoseHighestEntryIsMalformed) {
  server_.run_cli({"ZADD", "ring", "3", "5:old:1:0000000b", "inf", "malformed"});
  EXPECT_EQ(member_.join_ring({1}).status, CommitStatus::ok);
  EXPECT_EQ(server_.run_cli({"ZSCORE", "ring", "malformed"}), "inf");
}

TEST_F(FaultTest, DoesNotModifyRingOfNewerFormat) {
  server_.run_cli({"HSET", state_key, "format", "3", "counters", "?"});
  EXPECT_THAT(get_error_message<ConfigError>([&] { member_.refresh_cache(); }),
              HasSubstr("upgrade hashring"));
  EXPECT_EQ(server_.run_cli({"HLEN", state_key}), "2");
}

TEST_F(FaultTest, SupportsMorePointsThanLuaUnpackLimit) {
  std::vector<Point> points(16'000);
  std::ranges::iota(points, 0);
  member_.join_ring(points);
  EXPECT_EQ(member_.cache.find_member(member_.id)->points, points);
  EXPECT_EQ(server_.run_cli({"ZCARD", "ring"}), "16000");
  member_.leave_ring();
  EXPECT_EQ(server_.run_cli({"ZCARD", "ring"}), "0");
}

TEST_F(FaultTest, HeartbeatCostIsIndependentOfRingSize) {
  member_.join_ring({1, 2, 3});
  struct Cost {
    std::uint64_t byte_count;
    int command_count;
  };
  const auto measure_heartbeat_cost = [&] {
    member_.renew_lease();
    server_.run_cli({"CONFIG", "RESETSTAT"});
    const std::uint64_t initial_byte_count = proxy_.get_forwarded_byte_count();
    member_.renew_lease();
    const std::string stats = server_.run_cli({"INFO", "stats"});
    const std::string label = "total_commands_processed:";
    return Cost{proxy_.get_forwarded_byte_count() - initial_byte_count,
                std::stoi(stats.substr(stats.find(label) + label.size()))};
  };
  const auto small_ring_cost = measure_heartbeat_cost();
  for (Point point = 100; point < 200; ++point) {
    ScriptedMember(member_.store, fmt::format("host:{}:0000000b", point)).join_ring({point});
  }
  const auto large_ring_cost = measure_heartbeat_cost();
  EXPECT_LE(large_ring_cost.byte_count, small_ring_cost.byte_count + 4)
      << "only the counters may gain digits";
  EXPECT_EQ(large_ring_cost.command_count, small_ring_cost.command_count);
  EXPECT_LT(small_ring_cost.byte_count, 600U);
}

}  // namespace
}  // namespace hashring::test
