#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <hashring/ring_view.h>

#include <list>

#include "protocol/node_protocol.h"
#include "ring/ranges.h"
#include "test_support/memory_store.h"
#include "test_support/wait.h"

namespace hashring::test {

/// A policy that always returns the same points, and requests a rebalance only while the node has
/// no range.
class FixedPointsPolicy final : public WeightingPolicy {
 public:
  explicit FixedPointsPolicy(std::vector<Point> points) : points_(std::move(points)) {}
  std::optional<Duration> get_rebalance_delay(const PlacementContext& context) const override {
    const bool is_placed = !context.layout.ring.ranges(context.self_index).empty();
    return is_placed ? std::nullopt : std::optional(Duration());
  }
  std::vector<Point> compute_points(const PlacementContext& /*context*/) const override {
    return points_;
  }

 private:
  std::vector<Point> points_;
};

/// Runs `NodeProtocol` instances against a `MemoryStore` in virtual time, with no latency.
class ProtocolTest : public testing::Test {
 protected:
  /// The state of a node's connection to the store.
  enum class LinkState : std::uint8_t { up, down, replies_lost };

  struct SentRequest {
    LocalTime time;
    StoreRequest request;
  };

  struct TestNode {
    TestNode(Point point, Duration lease, std::uint64_t seed)
        : policy({point}),
          protocol({.process = fmt::format("host:{}", point),
                    .lease = lease,
                    .recovery_wait = lease,
                    .hasher = "h",
                    .seed = seed,
                    .log = Logger([this](const LogRecord& record) { log.push_back(record); })}) {}

    std::vector<Range> get_active_ranges() const {
      return get_covered_ranges(protocol.get_active_claims());
    }

    std::vector<std::string> get_log_messages(LogLevel level) const {
      std::vector<std::string> messages;
      for (const LogRecord& record : log) {
        if (record.level == level) {
          messages.push_back(record.message);
        }
      }
      return messages;
    }

    FixedPointsPolicy policy;
    std::vector<LogRecord> log;
    NodeProtocol protocol;
    LinkState link = LinkState::up;
    bool receives_pushes = true;
    /// If false, released claims accumulate in `released`, and the test must call `on_drained`.
    bool drains_immediately = true;
    std::vector<Claim> released;
    std::vector<SentRequest> requests;
  };

  ProtocolTest() { RingView({.store = store_}).initialize_ring(); }

  /// Starts a node with one replica at `point`, and runs all nodes for 1 ms.
  TestNode& add_node(Point point, Duration lease = 60s) {
    TestNode& node = nodes_.emplace_back(point, lease, ++seed_);
    node.protocol.on_subscribed();
    run_for(1ms);
    return node;
  }

  void run_for(Duration duration) {
    run_until([] { return false; }, duration);
  }

  /// Runs all nodes until `condition` is true or `timeout` elapses. Returns the elapsed time.
  template <typename Condition>
  Duration run_until(Condition condition, Duration timeout = 10min) {
    const LocalTime start_time = now_;
    while (now_ < start_time + timeout) {
      bool made_progress = false;
      LocalTime next_time = start_time + timeout;
      for (TestNode& node : nodes_) {
        made_progress = run_step(node) || made_progress;
        next_time = std::min({next_time, node.protocol.get_next_request_time(),
                              node.protocol.get_next_placement_time(),
                              node.protocol.get_deadline().value_or(LocalTime::max())});
      }
      if (condition()) {
        break;
      }
      if (!made_progress) {
        store_->now += next_time - now_;
        now_ = next_time;
      }
    }
    return now_ - start_time;
  }

  /// Replaces the store's state and server identity, and makes every node refresh its cache, as a
  /// failed subscription does.
  void replace_store(StoreState state, std::string identity) {
    store_->state = std::move(state);
    store_->identity = std::move(identity);
    for (TestNode& node : nodes_) {
      node.protocol.on_notice();
    }
  }

  static inline const std::vector<Range> whole_ring{{0, last_point}};
  LocalTime now_{100h};
  std::shared_ptr<MemoryStore> store_ = std::make_shared<MemoryStore>();
  std::list<TestNode> nodes_;

 private:
  /// Advances `node`, and executes at most one placement job or request. Returns whether the node
  /// made progress.
  bool run_step(TestNode& node) {
    ProtocolOutput output = node.protocol.advance(now_);
    (node.drains_immediately ? output.lost : node.released).append_range(output.released);
    for (const Claim& claim : output.lost) {
      node.protocol.on_drained(claim.range, now_);
    }
    if (const auto job = node.protocol.take_placement_job(now_)) {
      node.protocol.on_placement(run_placement_job(node.policy, *job, {}), now_);
      return true;
    }
    const auto request = node.protocol.take_request(now_);
    if (request) {
      serve_request(node, *request);
    }
    return request || !output.lost.empty();
  }

  void serve_request(TestNode& node, const StoreRequest& request) {
    node.requests.emplace_back(now_, request);
    const Cursor previous_cursor = store_->state.cursor;
    CommitResult result;
    if (node.link != LinkState::down) {
      result = request.read_only
                   ? CommitResult{.changes = store_->read_changes(request.transaction.query, {})}
                   : store_->commit(request.transaction, {});
    }
    for (TestNode& subscriber : nodes_) {
      if (store_->state.cursor != previous_cursor && subscriber.link == LinkState::up &&
          subscriber.receives_pushes) {
        subscriber.protocol.on_deltas({store_->state.log.back()}, now_);
      }
    }
    if (node.link == LinkState::up) {
      node.protocol.on_reply(result, now_);
    } else {
      node.protocol.on_failure(std::make_exception_ptr(StoreError("connection refused")), now_);
    }
  }

  std::uint64_t seed_ = 0;
};

}  // namespace hashring::test
