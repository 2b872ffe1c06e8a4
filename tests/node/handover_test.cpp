// Tests of holds and listeners while ranges move between running nodes.

#include <future>

#include "node_fixture.h"

namespace hashring::test {
namespace {

using testing::ElementsAre;

using HandoverTest = NodeTest;

TEST_P(HandoverTest, WaitsOnlyForHoldsInMovingRange) {
  Node first(make_lower_half_options());
  first.start();
  const Hold lower_hold = first.hold(lower_key);
  Hold upper_hold = first.hold(upper_key);
  const std::stop_token stop_token = upper_hold.stop_token();
  const Token token = upper_hold.token();

  Node second(make_upper_half_options());
  second.join();
  ASSERT_TRUE(wait_until([&] { return stop_token.stop_requested(); }, true));
  EXPECT_FALSE(first.contains(upper_key));
  EXPECT_FALSE(first.hold(upper_key));
  EXPECT_TRUE(upper_hold.valid());
  EXPECT_TRUE(remains_true_for(200ms, [&] { return second.contains(upper_key); }, false));
  EXPECT_EQ(second.owner(upper_key).id(), second.stats().member);

  upper_hold = {};
  ASSERT_TRUE(wait_until([&] { return second.contains(upper_key); }, true));
  EXPECT_GT(second.hold(upper_key).token(), token);
  EXPECT_FALSE(lower_hold.stop_token().stop_requested());
  EXPECT_EQ(first.hold(lower_key).token(), lower_hold.token());
}

TEST_P(HandoverTest, WaitsForHoldFromLinger) {
  const auto listener = std::make_shared<RecordingListener>();
  std::promise<Hold> hold_promise;
  Node first(make_lower_half_options());
  listener->on_event = [&](std::string_view event, std::span<const Claim> claims) {
    if (event == "released" && listener->get_events().size() == 2 && claims.size() == 1) {
      EXPECT_THAT([&] { first.stop(); }, throws_with_message<UsageError>("from a listener"));
      EXPECT_THROW((void)first.linger(0), UsageError);
      hold_promise.set_value(first.linger(last_point));
    }
  };
  first.add_listener(listener);
  first.start();
  Node second(make_upper_half_options());
  second.join();
  Hold draining_hold = hold_promise.get_future().get();
  EXPECT_TRUE(remains_true_for(200ms, [&] { return second.contains(upper_key); }, false));
  EXPECT_TRUE(draining_hold.valid());
  draining_hold = {};
  EXPECT_TRUE(wait_until([&] { return second.contains(upper_key); }, true));
}

TEST_P(HandoverTest, TimedOutStopKeepsClaimUntilHoldIsDestroyed) {
  NodeOptions options = make_lower_half_options();
  options.lease = 2s;
  options.release_timeout = 50ms;
  std::optional<Node> first(options);
  first->start();
  Node second(make_upper_half_options());
  second.start();
  Hold hold = first->hold(lower_key);

  EXPECT_THAT([&] { first->stop(); }, throws_with_message<TimeoutError>("stays claimed"));
  EXPECT_TRUE(wait_until([&] { return first->stats().stuck_releases; }, 1));
  EXPECT_TRUE(
      wait_until([&] { return count_log_records(LogLevel::error, "the release of 1 range"); }, 1));
  first.reset();
  EXPECT_TRUE(remains_true_for(2500ms, [&] { return second.contains(lower_key); }, false));
  EXPECT_TRUE(hold.valid());
  hold = {};
  EXPECT_TRUE(wait_until([&] { return second.ranges(); }, whole_ring));
  EXPECT_TRUE(wait_until([&] { return second.node_count(); }, 1));
  const auto count_lock_files = [&] {
    return std::distance(std::filesystem::directory_iterator(temp_directory_ / "locks"), {});
  };
  EXPECT_TRUE(wait_until(count_lock_files, 1));
}

TEST_P(HandoverTest, KeepsMembershipWhileListenerBlocksForTwoLeases) {
  NodeOptions options = make_lower_half_options();
  options.lease = 2s;
  std::latch unblock_latch(1);
  Node first(options);
  const auto listener = std::make_shared<RecordingListener>();
  listener->on_event = [&](auto, auto) { unblock_latch.wait(); };
  first.add_listener(listener);
  first.join();
  ASSERT_TRUE(wait_until([&] { return listener->get_owned_ranges(); }, whole_ring));
  const std::string member = first.stats().member;
  Hold hold = first.hold(upper_key);
  const std::stop_token stop_token = hold.stop_token();

  Node second(make_upper_half_options());
  second.join();
  EXPECT_TRUE(wait_until([&] { return stop_token.stop_requested(); }, true));
  hold = {};
  EXPECT_TRUE(remains_true_for(
      4s, [&] { return std::pair(first.contains(lower_key), second.ranges()); },
      testing::Pair(true, testing::IsEmpty())));
  unblock_latch.count_down();
  EXPECT_TRUE(wait_until([&] { return second.contains(upper_key); }, true));
  EXPECT_EQ(first.stats().member, member);
  EXPECT_THAT(listener->get_events(), ElementsAre("acquired", "released"));
}

TEST_P(HandoverTest, SkipsRangeAcquiredAndReleasedWhileListenerBlocks) {
  Node second(make_upper_half_options());
  second.start();
  std::latch unblock_latch(1);
  Node first(make_lower_half_options());
  const auto listener = std::make_shared<RecordingListener>();
  listener->on_event = [&](auto, auto) { unblock_latch.wait(); };
  first.add_listener(listener);
  first.join();
  ASSERT_TRUE(wait_until([&] { return listener->get_events(); }, testing::SizeIs(1)));

  second.stop();
  EXPECT_TRUE(wait_until([&] { return first.contains(upper_key); }, true));
  second.join();
  EXPECT_TRUE(wait_until([&] { return first.contains(upper_key); }, false));
  unblock_latch.count_down();
  EXPECT_TRUE(wait_until([&] { return second.contains(upper_key); }, true));
  EXPECT_THAT(listener->get_events(), ElementsAre("acquired"));
}

TEST_P(HandoverTest, ContinuesWhenCallbacksAndLogHandlerThrow) {
  NodeOptions options = make_lower_half_options();
  options.log = [record_log = options.log](const LogRecord& record) {
    record_log(record);
    throw 42;  // NOLINT(misc-throw-by-value-catch-by-reference): not a std::exception.
  };
  options.on_renewal = [](const LeaseTerms&) { throw std::runtime_error("renewal error"); };
  Node first(options);
  const auto listener = std::make_shared<RecordingListener>();
  listener->on_event = [](auto, auto) { throw std::runtime_error("listener error"); };
  first.add_listener(listener);
  first.start();
  Node(make_upper_half_options()).start();
  EXPECT_TRUE(wait_until([&] { return listener->get_owned_ranges(); }, whole_ring));
  EXPECT_THAT(listener->get_events(), ElementsAre("acquired", "released", "acquired"));
  EXPECT_TRUE(wait_until([&] { return count_log_records(LogLevel::error, "listener error"); }, 3));
}

TEST_P(HandoverTest, HoldsAreMutuallyExclusiveDuringRestarts) {
  struct Resource {
    std::atomic<bool> in_use = false;
    std::atomic<Token> token = 0;
  };
  std::array<Resource, 64> resources;
  std::array<Node, 3> nodes{Node(make_options()), Node(make_options()), Node(make_options())};
  std::atomic<int> handover_count = 0;
  const auto run_worker = [&](const std::stop_token& stop, const Node& node) {
    for (std::size_t key = 0; !stop.stop_requested(); key = (key + 1) % resources.size()) {
      if (const Hold hold = node.hold(key)) {
        Resource& resource = resources.at(key);
        EXPECT_FALSE(resource.in_use.exchange(true));
        const Token previous_token = resource.token.exchange(hold.token());
        EXPECT_LE(previous_token, hold.token());
        handover_count += previous_token < hold.token() ? 1 : 0;
        std::this_thread::sleep_for(20us);
        resource.in_use = false;
      } else if (key == 0) {
        std::this_thread::sleep_for(20us);
      }
    }
  };
  const std::array workers{std::jthread(run_worker, std::cref(nodes[0])),
                           std::jthread(run_worker, std::cref(nodes[1])),
                           std::jthread(run_worker, std::cref(nodes[2]))};
  for (std::size_t round = 0; round < 30 || handover_count < 300; ++round) {
    nodes.at(round % 3).stop();
    nodes.at(round % 3).start();
  }
}

HASHRING_TEST_ON_EACH_STORE(HandoverTest);

}  // namespace
}  // namespace hashring::test
