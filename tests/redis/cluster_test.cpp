// Tests the store on a Redis Cluster.

#include <fmt/format.h>
#include <hashring/key_source.h>

#include <csignal>
#include <deque>
#include <ranges>
#include <sstream>

#include "node_group.h"
#include "store_helpers.h"
#include "test_support/fault_proxy.h"

namespace hashring::test {
namespace {

/// Servers 0 to 2 are primaries, and server 3 is a replica of server 0. Servers 1 and 2 have one
/// slot each. Server 0 has all the others, including the ring's slot.
class ClusterTest : public testing::Test {
 protected:
  void SetUp() override {
    for (int index = 0; index < 4; ++index) {
      servers_.emplace_back(std::vector<std::string>{},
                            "cluster-enabled yes\ncluster-node-timeout 2000\n"
                            "repl-diskless-sync-delay 0\n");
      bus_proxies_.emplace_back(servers_.back().get_port() + 10'000);
      servers_.back().run_cli({"CONFIG", "SET", "cluster-announce-bus-port",
                               std::to_string(bus_proxies_.back().get_port())});
      servers_.back().run_cli({"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(index + 1)});
    }
    std::vector<std::string> add_slots_command{"CLUSTER", "ADDSLOTS"};
    for (int slot = 2; slot < 16384; ++slot) {
      add_slots_command.push_back(std::to_string(slot));
    }
    servers_[0].run_cli(add_slots_command);
    servers_[1].run_cli({"CLUSTER", "ADDSLOTS", "0"});
    servers_[2].run_cli({"CLUSTER", "ADDSLOTS", "1"});
    for (std::size_t index = 1; index < 4; ++index) {
      for (std::size_t peer_index = 0; peer_index < index; ++peer_index) {
        servers_[index].run_cli({"CLUSTER", "MEET", "127.0.0.1", get_port(peer_index),
                                 std::to_string(bus_proxies_[peer_index].get_port())});
      }
    }
    ASSERT_TRUE(wait_for_reply(servers_[3], {"CLUSTER", "REPLICATE", get_server_id(0)}, "OK"));
    for (const RedisServer& server : servers_) {
      ASSERT_TRUE(wait_for_reply(server, {"CLUSTER", "NODES"}, HasSubstr("slave")));
      ASSERT_TRUE(wait_for_reply(server, {"CLUSTER", "INFO"}, HasSubstr("cluster_state:ok")));
    }
    url_ = "redis+cluster://127.0.0.1:" + get_port(0);
  }

  std::string get_port(std::size_t index) const {
    return std::to_string(servers_[index].get_port());
  }
  std::string get_server_id(std::size_t index) const {
    return servers_[index].run_cli({"CLUSTER", "MYID"});
  }
  std::string get_ring_slot() const { return servers_[0].run_cli({"CLUSTER", "KEYSLOT", "ring"}); }

  // These three functions migrate the ring's slot from server 0 to server 1.
  void begin_migration() {
    ASSERT_EQ(
        servers_[1].run_cli({"CLUSTER", "SETSLOT", get_ring_slot(), "IMPORTING", get_server_id(0)}),
        "OK");
    ASSERT_EQ(
        servers_[0].run_cli({"CLUSTER", "SETSLOT", get_ring_slot(), "MIGRATING", get_server_id(1)}),
        "OK");
  }
  void migrate_keys(int key_count) {
    std::istringstream keys(servers_[0].run_cli(
        {"CLUSTER", "GETKEYSINSLOT", get_ring_slot(), std::to_string(key_count)}));
    for (std::string key; keys >> key;) {
      ASSERT_EQ(servers_[0].run_cli({"MIGRATE", "127.0.0.1", get_port(1), key, "0", "20000"}),
                "OK");
    }
  }
  void end_migration() {
    for (const std::size_t index : {1U, 0U, 2U}) {
      servers_[index].run_cli({"CLUSTER", "SETSLOT", get_ring_slot(), "NODE", get_server_id(1)});
    }
  }

  /// Keeps the Cluster available even if servers stop responding.
  void disable_failure_detection() {
    for (const RedisServer& server : servers_) {
      server.run_cli({"CONFIG", "SET", "cluster-node-timeout", "600000"});
    }
  }

  /// Partitions server 0 from the Cluster bus and waits for the failover. Server 0 does not detect
  /// it, and still accepts writes.
  void fail_over_by_partition() {
    servers_[0].run_cli({"CONFIG", "SET", "cluster-node-timeout", "600000"});
    bus_proxies_[0].block_traffic();
    const auto signal_other_servers = [&](int signal_number) {
      for (const std::size_t index : {1U, 2U, 3U}) {
        servers_[index].get_process().send_signal(signal_number);
      }
    };
    // While the other servers are stopped, only server 0 reconnects, so only its bus connections
    // are blackholed.
    signal_other_servers(SIGSTOP);
    for (FaultProxy& bus_proxy : bus_proxies_ | std::views::drop(1)) {
      const std::uint64_t initial_count = bus_proxy.get_accepted_connection_count();
      bus_proxy.reset_connections();
      ASSERT_TRUE(
          wait_until([&] { return bus_proxy.get_accepted_connection_count(); }, Gt(initial_count)));
      bus_proxy.blackhole_connections();
    }
    signal_other_servers(SIGCONT);
    for (const std::size_t index : {1U, 2U}) {
      ASSERT_TRUE(wait_for_reply(servers_[index], {"TYPE", "ring"}, HasSubstr(":" + get_port(3))));
    }
    ASSERT_EQ(servers_[0].run_cli({"SET", "still", "writable"}), "OK");
  }

  /// Calls `inject_fault` while two nodes run and a third churns. Expects that the subscriptions
  /// move to `expected_primary`, and that neither of the two nodes loses its keys.
  template <typename InjectFault>
  void expect_no_loss_under_churn(const RedisServer& expected_primary, InjectFault inject_fault) {
    NodeGroup group(15s);
    group.add_node(url_);
    group.add_node(url_);
    std::jthread churn_thread = group.start_churn(url_);
    ASSERT_TRUE(group.wait_for_churn_progress());
    ASSERT_TRUE(wait_for_reply(servers_[3], {"DBSIZE"}, "4"));
    inject_fault();
    EXPECT_TRUE(
        wait_for_reply(expected_primary, {"PUBSUB", "CHANNELS", "*.deltas.0"}, Not(IsEmpty())));
    EXPECT_TRUE(group.wait_for_churn_progress());
    churn_thread = {};
    EXPECT_TRUE(group.wait_for_stable_ownership());
    EXPECT_EQ(group.get_loss_count(), 0);
  }

  std::deque<RedisServer> servers_;
  /// Each proxy forwards the incoming Cluster bus connections of the server with the same index.
  std::deque<FaultProxy> bus_proxies_;
  std::string url_;
};

TEST_F(ClusterTest, ReportsEachDeniedCommandAtStartup) {
  for (const std::string command : {"cluster", "asking", "type"}) {
    for (const RedisServer& server : servers_) {
      server.run_cli({"ACL", "SETUSER", "worker", "on", ">pw", "~*", "&*", "+@all", "-" + command});
    }
    EXPECT_THAT(get_config_error("redis+cluster://worker:pw@127.0.0.1:" + get_port(0)),
                AllOf(HasSubstr("NOPERM"), HasSubstr(command)));
  }
}

TEST_F(ClusterTest, AcceptsValidRingNamesAndFollowsSlotMigration) {
  for (const char* ring : {"app:ring", "{app}:ring", "a{b", "r\xC3\xAFng 1"}) {
    ScriptedMember member(
        open_store("redis+cluster://127.0.0.1:" + get_port(3), {.ring = ring, .attempt = 20s}));
    EXPECT_EQ(member.join_ring({1}).status, CommitStatus::ok) << ring;
  }
  EXPECT_THAT(get_config_error(servers_[1].get_url()), HasSubstr("redis+cluster://"));
  servers_[0].run_cli({"SADD", "{ring}keys", "a"});
  const auto source = Modules().load<KeySource>("redis:{ring}keys", {.store = url_});

  ScriptedMember member(open_store(url_, {.attempt = 1s}));
  const std::string epoch = member.join_ring({1}).changes.cursor.epoch;
  begin_migration();
  EXPECT_EQ(member.renew_lease().changes.cursor.epoch, epoch);
  migrate_keys(2);
  EXPECT_THROW(member.renew_lease(), StoreError);
  migrate_keys(10);
  const Cursor importer_cursor = member.refresh_cache().cursor;
  EXPECT_NE(importer_cursor.epoch, epoch);
  EXPECT_EQ(source->read({}).size(), 1U);
  end_migration();
  EXPECT_EQ(member.refresh_cache().cursor.epoch, importer_cursor.epoch);
  EXPECT_EQ(source->read({}).size(), 1U);
}

TEST_F(ClusterTest, ConfirmedRenewalSwitchesToNewPrimary) {
  ScriptedMember member(open_store(url_, {.attempt = 20s}));
  member.join_ring({1});
  ASSERT_TRUE(wait_for_reply(servers_[3], {"DBSIZE"}, "4"));
  fail_over_by_partition();
  member.confirms_primary = true;
  EXPECT_EQ(member.renew_lease().status, CommitStatus::wrong_epoch);
}

TEST_F(ClusterTest, RequiresMajorityOfPrimaries) {
  disable_failure_detection();
  ScriptedMember member(open_store(url_, {.attempt = 2s}));
  member.confirms_primary = true;
  servers_[1].get_process().send_signal(SIGSTOP);
  EXPECT_EQ(member.join_ring({1}).status, CommitStatus::ok);
  servers_[2].kill();
  EXPECT_THAT(get_error_message<StoreError>([&] { member.renew_lease(); }),
              HasSubstr("fewer than 2"));
}

TEST_F(ClusterTest, ExcludesPrimariesWithoutSlotsFromQuorum) {
  disable_failure_detection();
  ScriptedMember member(open_store(url_, {.attempt = 20s}));
  member.join_ring({1});
  member.confirms_primary = true;
  for (const std::size_t owner_index : {1U, 2U}) {
    const std::string only_slot = std::to_string(owner_index - 1);
    servers_[0].run_cli({"CLUSTER", "SETSLOT", only_slot, "IMPORTING", get_server_id(owner_index)});
    for (const RedisServer& server : servers_) {
      server.run_cli({"CLUSTER", "SETSLOT", only_slot, "NODE", get_server_id(0)});
    }
  }
  // The client refreshes its slot map after every 16 elections.
  for (int renewal = 0; renewal < 16; ++renewal) {
    member.renew_lease();
  }
  servers_[1].kill();
  servers_[2].kill();
  EXPECT_EQ(member.renew_lease().status, CommitStatus::ok);
}

TEST_F(ClusterTest, KeepsOwnershipDuringSlotMigration) {
  expect_no_loss_under_churn(servers_[1], [&] {
    begin_migration();
    migrate_keys(2);
    std::this_thread::sleep_for(500ms);
    migrate_keys(10);
    std::this_thread::sleep_for(500ms);
    end_migration();
  });
}

TEST_F(ClusterTest, KeepsOwnershipWhenPrimaryIsKilled) {
  expect_no_loss_under_churn(servers_[3], [&] { servers_[0].kill(); });
}

TEST_F(ClusterTest, KeepsOwnershipWhenPrimaryIsPartitioned) {
  expect_no_loss_under_churn(servers_[3], [&] { fail_over_by_partition(); });
}

}  // namespace
}  // namespace hashring::test
