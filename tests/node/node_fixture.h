#pragma once

#include <hashring/node.h>
#include <hashring/ring_view.h>
#include <hashring/store.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <mutex>

#include "ring/ranges.h"
#include "test_support/matchers.h"
#include "test_support/store_parameterized_test.h"
#include "test_support/wait.h"

namespace hashring::test {

inline const std::vector<Range> whole_ring{{0, last_point}};

/// A weighting policy that gives its node one fixed point.
class FixedPointPolicy final : public WeightingPolicy {
 public:
  explicit FixedPointPolicy(Point point) : point_(point) {}
  std::optional<Duration> get_rebalance_delay(const PlacementContext& context) const override {
    const bool has_ranges = !context.layout.ring.ranges(context.self_index).empty();
    return has_ranges ? std::nullopt : std::optional(Duration());
  }
  std::vector<Point> compute_points(const PlacementContext& /*context*/) const override {
    return {point_};
  }

 private:
  Point point_;
};

/// Wraps a real store. A test can block its requests, or drop the reply to a write.
class FaultInjectingStore final : public MembershipStore {
 public:
  explicit FaultInjectingStore(const std::string& url)
      : store_(Modules().load<MembershipStore>(url, {.ring = "ring"})) {}

  CommitResult commit(const Transaction& transaction, std::stop_token stop) override {
    wait_while_blocked(stop);
    CommitResult result = store_->commit(transaction, stop);
    if (!transaction.writes.empty() && drops_next_reply.exchange(false)) {
      throw StoreError("the reply was lost");
    }
    return result;
  }

  Changes read_changes(const Query& query, std::stop_token stop) override {
    wait_while_blocked(stop);
    return store_->read_changes(query, stop);
  }

  void watch_changes(StoreWatcher& watcher, std::stop_token stop) override {
    store_->watch_changes(watcher, stop);
  }

  std::atomic<bool> is_blocked = false;
  std::atomic<bool> drops_next_reply = false;

 private:
  void wait_while_blocked(const std::stop_token& stop) const {
    std::ignore = wait_until([&] { return is_blocked && !stop.stop_requested(); }, false, 1h);
    if (stop.stop_requested()) {
      throw StoreError("the request was cancelled");
    }
  }

  std::shared_ptr<MembershipStore> store_;
};

/// Records the name of each callback. Fails the test unless, for each point, an acquisition
/// alternates with a release or a loss.
class RecordingListener final : public OwnershipListener {
 public:
  void on_acquired(std::span<const Claim> claims) override { record_event("acquired", claims); }
  void on_released(std::span<const Claim> claims) override { record_event("released", claims); }
  void on_lost(std::span<const Claim> claims) override { record_event("lost", claims); }

  std::vector<std::string> get_events() const {
    const std::scoped_lock lock(mutex_);
    return events_;
  }

  std::vector<Range> get_owned_ranges() const {
    const std::scoped_lock lock(mutex_);
    return get_covered_ranges(owned_claims_);
  }

  /// Runs at the end of each callback. Set it before the node starts. What it captures must outlive
  /// the node, whose destructor calls the listener.
  std::function<void(std::string_view, std::span<const Claim>)> on_event = [](auto, auto) {};

 private:
  void record_event(std::string_view event, std::span<const Claim> claims) {
    {
      const std::scoped_lock lock(mutex_);
      SplitClaims parts = split_claims(owned_claims_, get_covered_ranges(claims));
      owned_claims_ = std::move(parts.outside);
      if (event == "acquired") {
        EXPECT_TRUE(parts.inside.empty());
        owned_claims_.append_range(claims);
        std::ranges::sort(owned_claims_);
      } else {
        EXPECT_TRUE(std::ranges::equal(parts.inside, claims));
      }
      events_.emplace_back(event);
    }
    on_event(event, claims);
  }

  mutable std::mutex mutex_;
  std::vector<std::string> events_;
  std::vector<Claim> owned_claims_;
};

class NodeTest : public StoreParameterizedTest {
 protected:
  NodeTest() { RingView({.store = get_store_url()}).initialize_ring(); }

  /// Returns options for this test's store, with a log handler for `count_log_records`.
  NodeOptions make_options() {
    return {.store = get_store_url(),
            .lock_folder = temp_directory_ / "locks",
            .log = [this](const LogRecord& record) {
              const std::scoped_lock lock(mutex_);
              log_records_.push_back(record);
            }};
  }

  /// In a ring with one node of each kind, they own the lower and the upper half, respectively.
  NodeOptions make_lower_half_options() { return make_fixed_point_options(0); }
  NodeOptions make_upper_half_options() { return make_fixed_point_options(1U << 31U); }

  /// Returns the number of log records at `level` whose message contains `text`.
  std::ptrdiff_t count_log_records(LogLevel level, std::string_view text = "") const {
    const std::scoped_lock lock(mutex_);
    return std::ranges::count_if(log_records_, [&](const LogRecord& record) {
      return record.level == level && record.message.contains(text);
    });
  }

  // A key in each half of the ring, and its point under the default hasher.
  static constexpr std::string_view lower_key = "";       // 0x02CC5D05
  static constexpr std::string_view upper_key = "hello";  // 0xFB0077F9

 private:
  NodeOptions make_fixed_point_options(Point point) {
    NodeOptions options = make_options();
    options.weighting = std::make_shared<FixedPointPolicy>(point);
    return options;
  }

  mutable std::mutex mutex_;
  std::vector<LogRecord> log_records_;
};

}  // namespace hashring::test
