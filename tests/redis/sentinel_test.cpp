// Tests the store with Redis Sentinel.

#include <fmt/format.h>

#include <csignal>
#include <deque>

#include "node_group.h"
#include "store_helpers.h"
#include "test_support/fault_proxy.h"

namespace hashring::test {
namespace {

template <typename Servers>
std::string make_sentinel_url(const Servers& servers, const std::string& credentials = "") {
  std::vector<std::string> addresses;
  addresses.reserve(servers.size());
  for (const auto& server : servers) {
    addresses.push_back(fmt::format("127.0.0.1:{}", server.get_port()));
  }
  return fmt::format("redis+sentinel://{}{}/main", credentials, fmt::join(addresses, ","));
}

/// Three Sentinels that report the primary that the test configures. They never start a
/// failover, because their failover quorum is set to 9.
class SentinelQuorumTest : public testing::Test {
 protected:
  SentinelQuorumTest() {
    for (int index = 0; index < 3; ++index) {
      set_monitored_primary(sentinels_.emplace_back(std::vector<std::string>{"--sentinel"}),
                            initial_primary_);
    }
  }

  static void set_monitored_primary(const RedisServer& sentinel, const RedisServer& primary) {
    sentinel.run_cli({"SENTINEL", "REMOVE", "main"});
    sentinel.run_cli(
        {"SENTINEL", "MONITOR", "main", "127.0.0.1", std::to_string(primary.get_port()), "9"});
  }

  RedisServer initial_primary_;
  std::deque<RedisServer> sentinels_;
};

TEST_F(SentinelQuorumTest, ConfirmedRenewalSwitchesToNewPrimary) {
  const RedisServer new_primary;
  ScriptedMember member(open_store(make_sentinel_url(sentinels_)));
  member.join_ring({1});
  member.confirms_primary = true;
  const StoreWatch watch(*member.store);
  ASSERT_TRUE(watch.wait_for_subscription());
  set_monitored_primary(sentinels_[0], new_primary);
  EXPECT_EQ(member.renew_lease().status, CommitStatus::ok);
  set_monitored_primary(sentinels_[1], new_primary);
  EXPECT_EQ(member.renew_lease().status, CommitStatus::wrong_epoch);
  ASSERT_TRUE(watch.wait_for_error());
  EXPECT_THAT(watch.get_error(), HasSubstr("moved"));
}

TEST_F(SentinelQuorumTest, RequiresMajorityOfSentinels) {
  ScriptedMember member(open_store(make_sentinel_url(sentinels_), {.attempt = 2s}));
  member.confirms_primary = true;
  sentinels_[0].get_process().send_signal(SIGSTOP);
  EXPECT_EQ(member.join_ring({1}).status, CommitStatus::ok);
  sentinels_[1].kill();
  EXPECT_THAT(get_error_message<StoreError>([&] { member.renew_lease(); }),
              HasSubstr("fewer than 2"));
}

TEST_F(SentinelQuorumTest, CountsUnlistedSentinelsInQuorum) {
  ASSERT_TRUE(wait_for_reply(sentinels_[0], {"SENTINEL", "MASTER", "main"},
                             HasSubstr("num-other-sentinels\n2")));
  // The proxy gives the listed Sentinel a second address, which must not give it a second vote.
  const std::array<FaultProxy, 1> proxies{FaultProxy(sentinels_[0].get_port())};
  ScriptedMember member(open_store(make_sentinel_url(proxies)));
  member.confirms_primary = true;
  EXPECT_EQ(member.join_ring({1}).status, CommitStatus::ok);
  sentinels_[1].kill();
  sentinels_[2].kill();
  EXPECT_THROW(member.renew_lease(), StoreError);
}

TEST_F(SentinelQuorumTest, ReportsUnknownServiceAndMissingPassword) {
  const std::string url = make_sentinel_url(sentinels_);
  EXPECT_THAT(get_config_error(url + "x"), HasSubstr("no primary named \"mainx\""));
  for (const RedisServer& sentinel : sentinels_) {
    sentinel.run_cli({"ACL", "SETUSER", "locator", "on", ">secret",
                      "+sentinel|get-master-addr-by-name", "+sentinel|myid",
                      "+sentinel|sentinels"});
    sentinel.run_cli({"ACL", "SETUSER", "default", "resetpass", ">secret"});
  }
  EXPECT_THAT(get_config_error(url), HasSubstr("sentinel-password-file"));
  const TempDirectory directory;
  const Settings settings{{"sentinel-user", "locator"},
                          {"sentinel-password-file", directory.write_file("pw", "secret\n")}};
  EXPECT_NO_THROW(
      ScriptedMember(open_store(url, {.settings = settings, .attempt = 20s})).refresh_cache());
}

/// A primary, a replica and three Sentinels, with two running nodes and a third that churns.
class SentinelFailoverTest : public testing::Test {
 protected:
  void SetUp() override {
    // The Sentinels and the replica authenticate as the user "link", so deleting that user
    // partitions them from the primary.
    for (int index = 0; index < 3; ++index) {
      // Only the first Sentinel can reach its quorum and start a failover, so no vote is split.
      sentinels_.emplace_back(
          std::vector<std::string>{"--sentinel"},
          fmt::format("sentinel monitor main 127.0.0.1 {} {}\n"
                      "sentinel auth-user main link\n"
                      "sentinel auth-pass main link\n"
                      "sentinel down-after-milliseconds main 2000\n"
                      "sentinel known-replica main 127.0.0.1 {}\n",
                      primary_.get_port(), index == 0 ? 2 : 9, replica_.get_port()));
    }
    for (const RedisServer& sentinel : sentinels_) {
      ASSERT_TRUE(wait_for_reply(sentinel, {"SENTINEL", "MASTER", "main"},
                                 HasSubstr("num-other-sentinels\n2")));
    }
    ASSERT_TRUE(wait_for_reply(sentinels_[0], {"SENTINEL", "REPLICAS", "main"},
                               HasSubstr("master-link-status\nok")));
    const std::string url = make_sentinel_url(sentinels_, ":pw@");
    group_.add_node(url);
    group_.add_node(url);
    churn_thread_ = group_.start_churn(url);
    ASSERT_TRUE(group_.wait_for_churn_progress());
  }

  static std::string run_authenticated_cli(const RedisServer& server,
                                           std::vector<std::string> command) {
    command.insert(command.begin(), {"--no-auth-warning", "-a", "pw"});
    return server.run_cli(std::move(command));
  }

  void expect_recovery() {
    ASSERT_TRUE(wait_until([&] { return run_authenticated_cli(replica_, {"ROLE"}); },
                           StartsWith("master")));
    ASSERT_TRUE(wait_until(
        [&] { return run_authenticated_cli(replica_, {"PUBSUB", "CHANNELS", "*.deltas.0"}); },
        state_key + ".deltas.0"));
    EXPECT_TRUE(group_.wait_for_churn_progress());
    churn_thread_ = {};
    EXPECT_TRUE(group_.wait_for_stable_ownership());
    EXPECT_EQ(group_.get_loss_count(), 0);
  }

  static constexpr const char* server_config =
      "requirepass pw\nuser link on >link ~* &* +@all\nmasteruser link\nmasterauth link\n"
      "repl-diskless-sync-delay 0\n";
  RedisServer primary_{{}, server_config};
  RedisServer replica_{{"--replicaof", "127.0.0.1", std::to_string(primary_.get_port())},
                       server_config};
  std::deque<RedisServer> sentinels_;
  NodeGroup group_{15s};
  std::jthread churn_thread_;
};

TEST_F(SentinelFailoverTest, KeepsOwnershipDuringManualFailover) {
  ASSERT_EQ(sentinels_[0].run_cli({"SENTINEL", "FAILOVER", "main"}), "OK");
  expect_recovery();
}

TEST_F(SentinelFailoverTest, KeepsOwnershipWhenPrimaryIsKilled) {
  primary_.kill();
  expect_recovery();
}

TEST_F(SentinelFailoverTest, NodePartitionedWithFormerPrimaryLosesLease) {
  std::array<FaultProxy, 3> proxies{FaultProxy(sentinels_[0].get_port()),
                                    FaultProxy(sentinels_[1].get_port()),
                                    FaultProxy(sentinels_[2].get_port())};
  group_.options.lease = 6s;
  const Node& partitioned_node = group_.add_node(make_sentinel_url(proxies, ":pw@"));
  proxies[0].block_traffic();
  proxies[1].block_traffic();
  run_authenticated_cli(primary_, {"ACL", "DELUSER", "link"});

  EXPECT_TRUE(wait_until([&] { return group_.get_loss_count(); }, 1));
  EXPECT_TRUE(wait_until([&] { return partitioned_node.ranges(); }, IsEmpty()));
  EXPECT_TRUE(group_.wait_for_churn_progress());
  EXPECT_EQ(run_authenticated_cli(primary_, {"SET", "still", "writable"}), "OK");
  EXPECT_TRUE(partitioned_node.ranges().empty());

  churn_thread_ = {};
  proxies[0].clear_faults();
  EXPECT_TRUE(group_.wait_for_stable_ownership());
  EXPECT_EQ(group_.get_loss_count(), 1);
  group_.nodes.clear();
}

}  // namespace
}  // namespace hashring::test
