// Tests of starting, stopping and querying a node.

#include <fmt/format.h>
#include <hashring/ring_view.h>
#include <unistd.h>

#include <cmath>
#include <future>
#include <numeric>
#include <ranges>

#include "node_fixture.h"

namespace hashring::test {
namespace {

class LifecycleTest : public NodeTest {
 protected:
  std::size_t count_members() const {
    return RingView({.store = get_store_url()}).read().nodes.size();
  }
};

TEST_P(LifecycleTest, StartAcquiresRangesAndStopReleasesThem) {
  Node node(make_options());
  const auto listener = std::make_shared<RecordingListener>();
  node.add_listener(listener);
  for (int round = 0; round < 3; ++round) {
    EXPECT_FALSE(node.contains("42"));
    EXPECT_FALSE(node.hold("42"));
    EXPECT_FALSE(node.owner("42"));
    EXPECT_EQ(node.node_count(), 0U);
    node.start();
    EXPECT_TRUE(node.contains("42"));
    EXPECT_EQ(node.ranges(), whole_ring);
    EXPECT_EQ(listener->get_owned_ranges(), whole_ring);
    EXPECT_EQ(node.owner("42").id(), node.stats().member);
    EXPECT_EQ(node.node_count(), 1U);
    node.stop();
    EXPECT_TRUE(node.ranges().empty());
    EXPECT_TRUE(listener->get_owned_ranges().empty());
    EXPECT_EQ(count_members(), 0U);
    node.stop();
  }
  EXPECT_TRUE(std::filesystem::is_empty(temp_directory_ / "locks"));
  EXPECT_EQ(count_log_records(LogLevel::error) + count_log_records(LogLevel::warning), 0);
}

TEST_P(LifecycleTest, DestructorLeavesRing) {
  Node(make_options()).start();
  EXPECT_EQ(count_members(), 0U);
}

TEST_P(LifecycleTest, ConcurrentStatsCallsDoNotAffectRestart) {
  Node node(make_options());
  const std::jthread query_thread([&](const std::stop_token& stop) {
    // At the lowest priority, the thread is often preempted inside `stats`, where it keeps the
    // previous session alive.
    EXPECT_EQ(::nice(19), 19);
    while (!stop.stop_requested()) {
      (void)node.stats();
    }
  });
  for (int round = 0; round < 10; ++round) {
    node.start();
    EXPECT_TRUE(remains_true_for(10ms, [&] { return node.contains("42"); }));
    node.stop();
  }
}

TEST_P(LifecycleTest, StartAndAddListenerThrowWhileRunning) {
  Node node(make_options());
  node.start();
  EXPECT_THAT([&] { node.start(); }, throws_with_message<UsageError>("already started"));
  EXPECT_THAT([&] { node.add_listener(std::make_shared<RecordingListener>()); },
              throws_with_message<UsageError>("before start()"));
  EXPECT_EQ(node.ranges(), whole_ring);
}

TEST_P(LifecycleTest, PendingStartRejectsConcurrentCallsAndIsCancellable) {
  Node first(make_lower_half_options());
  first.start();
  const Hold hold = first.hold(upper_key);
  Node second(make_upper_half_options());
  std::stop_source cancel;
  auto start_result = std::async(std::launch::async, [&] { second.start(cancel.get_token()); });
  ASSERT_TRUE(wait_until([&] { return hold.stop_token().stop_requested(); }, true));
  EXPECT_THAT([&] { second.start(); }, throws_with_message<UsageError>("in progress"));
  EXPECT_THAT([&] { second.stop(); }, throws_with_message<UsageError>("in progress"));
  cancel.request_stop();
  EXPECT_THROW(start_result.get(), Cancelled);
  EXPECT_EQ(count_members(), 1U);
}

TEST_P(LifecycleTest, StartTimesOutAfterWaitingTwoLeasesForPreviousOwner) {
  Node first(make_lower_half_options());
  first.start();
  Hold hold = first.hold(upper_key);
  NodeOptions options = make_upper_half_options();
  options.lease = 2s;
  Node second(options);
  const LocalTime start_time = LocalClock::now();
  EXPECT_THAT([&] { second.start(); }, throws_with_message<TimeoutError>("two leases"));
  EXPECT_GE(LocalClock::now() - start_time, 4s);
  EXPECT_EQ(count_members(), 1U);
  hold = {};
  second.start();
  EXPECT_TRUE(second.contains(upper_key));
}

TEST_P(LifecycleTest, FailedStartRemovesMemberRecord) {
  const auto store = std::make_shared<FaultInjectingStore>(get_store_url());
  store->drops_next_reply = true;
  NodeOptions options = make_options();
  options.store = store;
  Node node(options);
  EXPECT_THAT([&] { node.start(); }, throws_with_message<StoreError>("the reply was lost"));
  EXPECT_EQ(count_members(), 0U);
  node.start();
  EXPECT_EQ(node.ranges(), whole_ring);
}

TEST_P(LifecycleTest, RejectsDifferentHasherWhileRingHasMembers) {
  Node first(make_options());
  first.start();
  NodeOptions crc32_options = make_options();
  crc32_options.hasher = "crc32";
  Node second(crc32_options);
  RingView view({.store = get_store_url()});
  const Revision initial_revision = view.read().revision;
  EXPECT_THAT([&] { second.start(); },
              throws_with_message<ConfigError>(R"(the ring's hasher is "xxhash")"));
  EXPECT_EQ(view.read().revision, initial_revision);
  first.stop();
  second.start();
  EXPECT_EQ(view.read().hasher, "crc32");
}

TEST_P(LifecycleTest, NodesWithSameHostAndPidPartitionKeysConsistently) {
  NodeOptions options = make_options();
  options.host_name = "fd00::1";
  std::array<Node, 3> nodes{Node(options), Node(options), Node(options)};
  std::vector<std::int64_t> integer_keys(1000);
  std::ranges::iota(integer_keys, -500);
  std::vector<std::string> string_keys;
  std::ranges::transform(integer_keys, std::back_inserter(string_keys),
                         [](std::int64_t key) { return std::to_string(key); });
  const std::vector<std::string_view> key_views(string_keys.begin(), string_keys.end());
  std::ranges::for_each(nodes, [](Node& node) { node.start(); });

  // Returns the first inconsistency in the results of `node`, or an empty string.
  const auto find_inconsistency = [&](const Node& node) -> std::string {
    std::array<std::array<bool, 1000>, 3> batches{};
    node.contains(integer_keys, batches[0]);
    node.contains(string_keys, batches[1]);
    node.contains(key_views, batches[2]);
    if (const auto owned_count = std::ranges::count(batches[0], true);
        node.node_count() != 3 || owned_count <= 200) {
      return fmt::format("{} nodes, {} owned keys", node.node_count(), owned_count);
    }
    if (batches[0] != batches[1] || batches[1] != batches[2]) {
      return "the batch overloads differ";
    }
    const std::string member_id = node.stats().member;
    for (const auto [key, is_owned] : std::views::zip(integer_keys, batches[0])) {
      if (is_owned != node.contains(key) || is_owned != (nodes[0].owner(key).id() == member_id)) {
        return fmt::format("contains() and owner() differ for key {}", key);
      }
    }
    return "";
  };
  const auto find_inconsistencies = [&] {
    return nodes | std::views::transform(find_inconsistency) | std::ranges::to<std::vector>();
  };
  EXPECT_TRUE(wait_until(find_inconsistencies, testing::Each("")));
  EXPECT_EQ(nodes[1].owner("42").host(), "fd00--1");
  std::array<bool, 2> short_output{};
  EXPECT_THAT([&] { nodes[0].contains(key_views, short_output); },
              throws_with_message<UsageError>("1000 keys"));
}

TEST_P(LifecycleTest, RequestedWeightPersistsAcrossRestart) {
  Node node(make_options());
  node.start();
  RingView({.store = get_store_url()}).request_weight(node.stats().member, 3);
  ASSERT_TRUE(wait_until([&] { return node.stats().weight; }, 3));
  node.stop();
  node.start();
  EXPECT_EQ(node.stats().weight, 3);
}

HASHRING_TEST_ON_EACH_STORE(LifecycleTest);

TEST(NodeOptionsTest, ConstructorRejectsInvalidOptions) {
  const auto make_constructor_call = [](const NodeOptions& options) {
    return [=] { const Node node(options); };
  };
  EXPECT_THAT(make_constructor_call({}), throws_with_message<ConfigError>("no store is set"));
  EXPECT_THAT(make_constructor_call({.store = "local", .ring = ""}),
              throws_with_message<ConfigError>("the ring's name"));
  EXPECT_THAT(make_constructor_call({.store = "local", .weight = std::nan("")}),
              throws_with_message<ConfigError>("weight"));
  EXPECT_THAT(make_constructor_call({.store = "local", .lease = 61s}),
              throws_with_message<ConfigError>("lease must be from 1s to 60s, not 61s"));
  EXPECT_THAT(make_constructor_call({.store = "local", .hasher = "xxh3"}),
              throws_with_message<ConfigError>("unknown hasher"));
}

}  // namespace
}  // namespace hashring::test
