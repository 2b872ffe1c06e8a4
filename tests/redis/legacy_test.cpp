// Tests rings that are shared with legacy nodes, which run the Python package redis-hashring.

#include <fmt/format.h>

#include <sstream>

#include "node_group.h"
#include "store_helpers.h"
#include "test_support/legacy_peer.h"

namespace hashring::test {
namespace {

/// Returns the score of a heartbeat that was sent `age` ago.
std::string make_score(std::chrono::duration<double> age) {
  return fmt::format("{:.6f}", (std::chrono::system_clock::now().time_since_epoch() - age) /
                                   std::chrono::duration<double>(1));
}

class MirrorTest : public testing::Test {
 protected:
  void add_entry(const std::string& member, Duration age = 0s) {
    server_.run_cli({"ZADD", "ring", make_score(age), member});
  }
  std::set<std::string> read_live_entries() {
    std::istringstream lines(server_.run_cli({"ZRANGEBYSCORE", "ring", make_score(60s), "+inf"}));
    return {std::istream_iterator<std::string>(lines), {}};
  }
  /// Returns the owner of `point` as a legacy node computes it.
  std::string find_legacy_owner(Point point) {
    std::map<std::uint64_t, std::string> replicas;
    for (const std::string& entry : read_live_entries()) {
      replicas[std::stoull(entry)] = entry.substr(entry.find(':') + 1);
    }
    const auto successor = replicas.upper_bound(point);
    return std::prev(successor == replicas.begin() ? replicas.end() : successor)->second;
  }
  int get_publish_count() {
    const std::string stats = server_.run_cli({"INFO", "commandstats"});
    const std::string label = "cmdstat_publish:calls=";
    return std::stoi(stats.substr(stats.find(label) + label.size()));
  }

  using Entries = std::set<std::string>;
  RedisServer server_;
  std::vector<std::string> warnings_;
  ScriptedMember member_{
      open_store(server_.get_url(), {.attempt = 20s, .log = Logger([this](const LogRecord& record) {
                                                       warnings_.push_back(record.message);
                                                     })})};
};

TEST_F(MirrorTest, MirrorsPointsAndPublishesNoticeOnlyOnChange) {
  member_.join_ring({7, last_point});
  EXPECT_EQ(read_live_entries(), (Entries{"7:host:1:0000000a", "4294967295:host:1:0000000a"}));
  const int initial_count = get_publish_count();
  member_.renew_lease();
  EXPECT_EQ(get_publish_count(), initial_count);
  member_.commit({.writes = {{"other", "record"}}});
  EXPECT_EQ(get_publish_count(), initial_count + 1);
  member_.set_points({7});
  EXPECT_EQ(get_publish_count(), initial_count + 3);
  member_.leave_ring();
  EXPECT_EQ(read_live_entries(), Entries{});
}

TEST_F(MirrorTest, SetsScoresOneLeaseAheadOnlyWithoutLegacyNodes) {
  const auto get_score_offset = [&](const CommitResult& result) {
    return std::chrono::seconds(
               std::stoll(server_.run_cli({"ZSCORE", "ring", "7:" + member_.id}))) -
           result.changes.now.time_since_epoch();
  };
  member_.record.lease = 2s;
  EXPECT_THAT(get_score_offset(member_.join_ring({7})), AllOf(Gt(2s), testing::Le(3s)));
  EXPECT_TRUE(
      remains_true_for(4s, [&] { return get_score_offset(member_.renew_lease()); }, Gt(0s)));
  add_entry("9:old:2:0000000b");
  member_.refresh_cache();
  EXPECT_THAT(get_score_offset(member_.renew_lease()), AllOf(Gt(0s), testing::Le(1s)));
}

TEST_F(MirrorTest, ForwardsLegacyNotice) {
  const StoreWatch watch(*member_.store);
  ASSERT_TRUE(watch.wait_for_subscription());
  server_.run_cli({"PUBLISH", "ring", "*"});
  EXPECT_TRUE(wait_until([&] { return watch.get_notice_count(); }, 1));
}

TEST_F(MirrorTest, RestoresDeletedEntryWithoutNewEpoch) {
  member_.record.lease = 1s;
  member_.join_ring({7});
  server_.run_cli({"ZREM", "ring", "7:host:1:0000000a"});
  const int initial_count = get_publish_count();
  EXPECT_EQ(member_.renew_lease().status, CommitStatus::ok);
  EXPECT_EQ(read_live_entries(), Entries{"7:host:1:0000000a"});
  EXPECT_EQ(get_publish_count(), initial_count + 1);

  // The size of the set is unchanged, so only the next score refresh detects this deletion.
  server_.run_cli({"ZREM", "ring", "7:host:1:0000000a"});
  add_entry("9:old:2:0000000b");
  EXPECT_TRUE(wait_until([&] { return member_.renew_lease().changes.legacy_replicas.size(); }, 1));
  EXPECT_EQ(read_live_entries(), (Entries{"7:host:1:0000000a", "9:old:2:0000000b"}));
}

TEST_F(MirrorTest, ExpiresLegacyReplicasAfterSixtySeconds) {
  add_entry("1:old:2:0000000b", 20s);
  add_entry("2:old:3:0000000c", 70s);
  add_entry("3:old:4:0000000d", 1h);
  EXPECT_EQ(member_.store->read_changes({}, {}).legacy_replicas.size(), 3U);
  EXPECT_EQ(server_.run_cli({"KEYS", "*"}), "ring");

  const Changes changes = member_.join_ring({7}).changes;
  ASSERT_EQ(changes.legacy_replicas.size(), 2U);
  EXPECT_FALSE(changes.legacy_replicas[0].expired);
  EXPECT_TRUE(changes.legacy_replicas[1].expired);
  EXPECT_EQ(server_.run_cli({"ZCARD", "ring"}), "3");
}

TEST_F(MirrorTest, DetectsReplacedLegacyReplica) {
  add_entry("1:old:2:0000000b");
  member_.join_ring({7});
  server_.run_cli({"ZREM", "ring", "1:old:2:0000000b"});
  add_entry("2:old:3:0000000c");
  EXPECT_EQ(member_.refresh_cache().legacy_replicas.at(0).name, "old:3:0000000c");
}

TEST_F(MirrorTest, LogsInvalidEntriesOnceAndDoesNotDeleteThem) {
  for (const char* member : {"malformed", "4294967296:a:1:0b", "-1:a:1:0b", "5:fd00::1:1:0b",
                             "6:\xff:1:0b", "8:a:1:0b", "8:b:2:0c"}) {
    add_entry(member);
  }
  add_entry("unrelated data", 24h);
  server_.run_cli({"ZADD", "ring", "+inf", "9:far:1:0d"});
  member_.join_ring({7});
  EXPECT_EQ(member_.renew_lease().changes.legacy_replicas.size(), 3U);
  EXPECT_EQ(warnings_.size(), 7U);
  EXPECT_THAT(warnings_, testing::Contains(HasSubstr("share the point 8")));
  EXPECT_EQ(server_.run_cli({"ZCARD", "ring"}), "10");
}

TEST_F(MirrorTest, RecognizesMirroredEntriesRegardlessOfScore) {
  member_.join_ring({7});
  add_entry("7:host:1:0000000a", 1h);  // Simulates a jump of the server's clock.
  add_entry("9:old:2:0000000b");
  EXPECT_EQ(ScriptedMember(member_.store, "new:3:0000000c").refresh_cache().legacy_replicas.size(),
            1U);
  EXPECT_EQ(member_.store->read_changes({}, {}).legacy_replicas.size(), 1U);
  EXPECT_EQ(server_.run_cli({"ZCARD", "ring"}), "2");
}

TEST_F(MirrorTest, KeepsEntriesOfAwaitedMembersUntilEpochIsVerified) {
  member_.join_ring({7, 8});
  ScriptedMember(member_.store, "dead:2:0000000b").join_ring({9});
  server_.run_cli({"DEL", state_key + ".leases"});

  member_.refresh_cache();
  EXPECT_TRUE(member_.set_points({7}).changes.legacy_replicas.empty());
  EXPECT_EQ(read_live_entries(), (Entries{"7:host:1:0000000a", "9:dead:2:0000000b"}));
  member_.join_ring({7});
  EXPECT_EQ(read_live_entries(), Entries{"7:host:1:0000000a"});
}

TEST_F(MirrorTest, KeepsPointsOfStoppingOrDrainedNodeUntilHoldIsReleased) {
  add_entry("9:old:2:0000000b");
  for (const bool should_stop : {true, false}) {
    NodeGroup group(60s);
    group.options.hasher = "xxhash";
    Node& node = group.add_node(server_.get_url());
    int key = 0;
    while (!node.contains(key)) {
      ++key;
    }
    Hold hold = node.hold(key);
    RingView view({.store = server_.get_url()});
    std::jthread request_thread([&] {
      if (should_stop) {
        node.stop();
      } else {
        RingView({.store = server_.get_url()}).request_weight(node.stats().member, 0);
      }
    });
    EXPECT_TRUE(wait_until([&] { return view.read().replicas.size(); }, 1));
    EXPECT_TRUE(
        wait_until([&] { return std::string(view.read().layout->owner(0).host()); }, "old"));
    EXPECT_TRUE(remains_true_for(
        200ms, [&] { return find_legacy_owner(node.hasher().ring_point(std::to_string(key))); },
        testing::Ne("old:2:0000000b")));
    hold = {};
    EXPECT_TRUE(wait_until([&] { return read_live_entries(); }, Entries{"9:old:2:0000000b"}));
  }
}

struct MixedRingParams {
  bool use_real_package;
  const char* hasher;
  const char* weighting;
};

class MixedRingTest : public testing::TestWithParam<MixedRingParams> {
 protected:
  void SetUp() override {
    if (GetParam().use_real_package && !LegacyPeer::is_real_package_available()) {
      GTEST_SKIP() << "redis_hashring cannot be imported";
    }
    group_.options.hasher = GetParam().hasher;
    group_.options.weighting = GetParam().weighting;
    group_.options.host_name = "fd00::1";
  }

  void add_peer() {
    peers_.emplace_back(GetParam().use_real_package, server_.get_port(), "ring", GetParam().hasher);
  }

  /// Returns an empty string if all nodes report the correct node count, each key has exactly one
  /// owner, and every hashring node reports that owner. Otherwise describes the first violation.
  std::string find_inconsistency() {
    const std::size_t expected_count = peers_.size() + group_.nodes.size();
    std::multimap<int, std::string> owner_pids;
    for (LegacyPeer& peer : peers_) {
      const LegacyPeer::Report report = peer.read_last_report();
      if (report.node_count != expected_count) {
        return fmt::format("a peer counts {} of {} nodes", report.node_count, expected_count);
      }
      for (const int key : report.keys) {
        owner_pids.emplace(key, std::to_string(peer.get_process().get_pid()));
      }
    }
    for (const Node& node : group_.nodes) {
      if (node.node_count() != expected_count) {
        return fmt::format("a node counts {} of {} nodes", node.node_count(), expected_count);
      }
      for (int key = 0; key < LegacyPeer::key_count; ++key) {
        if (node.contains(key)) {
          owner_pids.emplace(key, std::to_string(::getpid()));
        }
      }
    }
    return find_ownership_error(owner_pids);
  }

  /// `owner_pids` maps each key to the pids of the nodes that claim to own it.
  std::string find_ownership_error(const std::multimap<int, std::string>& owner_pids) const {
    for (int key = 0; key < LegacyPeer::key_count; ++key) {
      if (owner_pids.count(key) != 1) {
        return fmt::format("key {} has {} owners", key, owner_pids.count(key));
      }
      for (const Node& node : group_.nodes) {
        const auto owner = node.owner(key);
        if (!owner || owner.pid() != owner_pids.find(key)->second) {
          return fmt::format("a node reports the wrong owner for key {}", key);
        }
      }
    }
    return "";
  }

  testing::AssertionResult wait_for_consistency() {
    return wait_until(
        [&] {
          std::this_thread::sleep_for(20ms);
          return find_inconsistency();
        },
        "");
  }

  /// Gives each node a distinct host name, because legacy nodes count distinct `host:pid` pairs and
  /// all hashring nodes in this test have the same pid.
  void add_node() {
    group_.options.host_name += "1";
    group_.add_node(server_.get_url());
  }

  RedisServer server_;
  std::list<LegacyPeer> peers_;
  NodeGroup group_{6s};
};

TEST_P(MixedRingTest, SupportsRollingUpgradeAndRollback) {
  for (int index = 0; index < 3; ++index) {
    add_peer();
  }
  ASSERT_TRUE(wait_for_consistency());
  while (!peers_.empty()) {
    add_node();
    ASSERT_TRUE(wait_for_consistency());
    ASSERT_EQ(peers_.back().stop(), 0) << peers_.back().get_process().read_stderr();
    peers_.pop_back();
    ASSERT_TRUE(wait_for_consistency());
  }
  while (!group_.nodes.empty()) {
    add_peer();
    ASSERT_TRUE(wait_for_consistency());
    group_.nodes.pop_back();
    ASSERT_TRUE(wait_for_consistency());
  }
}

TEST_P(MixedRingTest, RecoversFromDataLossWithinOneLegacyHeartbeat) {
  group_.options.lease = 60s;
  add_node();
  add_peer();
  ASSERT_TRUE(wait_for_consistency());
  server_.run_cli({"FLUSHALL"});
  add_node();
  EXPECT_TRUE(wait_for_consistency());
  EXPECT_EQ(group_.get_loss_count(), 0);
}

TEST_P(MixedRingTest, NodesDetectExpiryOfOtherImplementation) {
  add_node();
  add_peer();
  add_peer();
  ASSERT_TRUE(wait_for_consistency());

  const std::string pid_pattern = fmt::format(":{}:", peers_.back().get_process().get_pid());
  peers_.pop_back();
  std::istringstream entries(server_.run_cli({"ZRANGE", "ring", "0", "-1"}));
  std::vector<std::string> backdate_command{"ZADD", "ring"};
  for (std::string entry; entries >> entry;) {
    if (entry.contains(pid_pattern)) {
      backdate_command.insert(backdate_command.end(), {make_score(59s), entry});
    }
  }
  server_.run_cli(backdate_command);
  ASSERT_TRUE(wait_until([&] { return group_.nodes.front().node_count(); }, 2));

  ScriptedMember expiring_member(open_store(server_.get_url()), "expiring:1:0000000b");
  expiring_member.record.lease = 1s;
  expiring_member.record.hasher = GetParam().hasher;
  ASSERT_EQ(expiring_member.join_ring({12345}).status, CommitStatus::ok);
  EXPECT_TRUE(wait_for_reply(server_, {"ZSCORE", "ring", "12345:" + expiring_member.id}, ""));
  EXPECT_TRUE(wait_for_consistency());
}

INSTANTIATE_TEST_SUITE_P(Peers, MixedRingTest,
                         testing::Values(MixedRingParams{false, "xxhash", "balanced"},
                                         MixedRingParams{false, "crc32", "random"},
                                         MixedRingParams{true, "xxhash", "random"},
                                         MixedRingParams{true, "crc32", "balanced"}),
                         [](const auto& test_info) {
                           return fmt::format("{}_{}_{}",
                                              test_info.param.use_real_package ? "real" : "own",
                                              test_info.param.hasher, test_info.param.weighting);
                         });

}  // namespace
}  // namespace hashring::test
