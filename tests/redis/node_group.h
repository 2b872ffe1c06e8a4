#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <hashring/node.h>
#include <hashring/ring_view.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <list>
#include <mutex>
#include <thread>

#include "test_support/temp_directory.h"
#include "test_support/wait.h"

namespace hashring::test {

/// Runs real nodes in this process. It fails the test if a sampled point has two owners at once, or
/// if the point's token does not increase with each new owner.
class NodeGroup {
 public:
  explicit NodeGroup(Duration lease)
      : options{.lease = lease, .log = [this](const LogRecord& record) {
                  const std::scoped_lock lock(mutex_);
                  log_text_ += record.message + "\n";
                }} {
    options.lock_folder = temp_directory_ / "locks";
  }

  /// Starts a node and appends it to `nodes`. The first call also initializes the ring.
  Node& add_node(const std::string& url) {
    if (nodes.empty()) {
      RingView({.store = url}).initialize_ring();
    }
    Node& node = nodes.emplace_back(make_node_options(url));
    node.add_listener(std::make_shared<Listener>(*this, &loss_count_));
    node.start();
    return node;
  }

  /// Starts an additional node that joins and leaves repeatedly, until the returned thread is
  /// destroyed.
  [[nodiscard]] std::jthread start_churn(const std::string& url) {
    return std::jthread([this, node_options = make_node_options(url)](const std::stop_token& stop) {
      Node node(node_options);
      node.add_listener(std::make_shared<Listener>(*this, nullptr));
      while (!stop.stop_requested()) {
        try {
          node.start(stop);
          ++churn_join_count_;
        } catch (const Error& error) {
          node_options.log({LogLevel::info, error.what()});
        }
        std::this_thread::sleep_for(100ms);
        node.stop();
        std::this_thread::sleep_for(100ms);
      }
    });
  }

  /// Waits until the churning node has acquired its ranges two more times, which proves that
  /// handovers work.
  testing::AssertionResult wait_for_churn_progress() {
    const int expected_join_count = churn_join_count_ + 2;
    return append_log(wait_until([&] { return churn_join_count_.load(); },
                                 testing::Ge(expected_join_count), 90s));
  }

  /// Waits until `nodes` own the whole ring, each owns a range, and the ranges stop changing.
  testing::AssertionResult wait_for_stable_ownership() {
    return append_log(wait_until([&] { return describe_instability(); }, "", 90s));
  }

  /// Returns the number of `on_lost` calls, except those of the churning node.
  int get_loss_count() const { return loss_count_; }

  /// The options of the nodes that are added later.
  NodeOptions options;

 private:
  static constexpr std::size_t sample_count = 256;

  class Listener final : public OwnershipListener {
   public:
    /// `loss_count` may be null.
    Listener(NodeGroup& group, std::atomic<int>* loss_count)
        : group_(group), loss_count_(loss_count) {}

    void on_acquired(std::span<const Claim> claims) override { update_samples(claims, true); }
    void on_released(std::span<const Claim> claims) override { update_samples(claims, false); }
    void on_lost(std::span<const Claim> claims) override {
      update_samples(claims, false);
      if (loss_count_ != nullptr) {
        ++*loss_count_;
      }
    }

   private:
    void update_samples(std::span<const Claim> claims, bool is_acquired) {
      const std::scoped_lock lock(group_.mutex_);
      for (const Claim& claim : claims) {
        for (std::size_t index = 0; index < sample_count; ++index) {
          if (claim.range.contains(static_cast<Point>(index * (ring_size / sample_count)))) {
            group_.sampled_points_.at(index).record_transition(is_acquired, claim.token);
          }
        }
      }
    }

    NodeGroup& group_;
    std::atomic<int>* loss_count_;
  };

  struct SampledPoint {
    bool is_owned = false;
    Token token = 0;

    void record_transition(bool is_acquired, Token new_token) {
      EXPECT_NE(std::exchange(is_owned, is_acquired), is_acquired) << "a point has two owners";
      if (is_acquired) {
        EXPECT_LT(std::exchange(token, new_token), new_token);
      }
    }
  };

  NodeOptions make_node_options(const std::string& url) const {
    NodeOptions node_options = options;
    node_options.store = url;
    return node_options;
  }

  std::vector<std::vector<Range>> get_ranges_by_node() const {
    std::vector<std::vector<Range>> ranges_by_node;
    for (const Node& node : nodes) {
      ranges_by_node.push_back(node.ranges());
    }
    return ranges_by_node;
  }

  /// Returns why ownership is not stable, or an empty string if it is.
  std::string describe_instability() const {
    const auto ranges_by_node = get_ranges_by_node();
    std::uint64_t owned_point_count = 0;
    for (const std::vector<Range>& ranges : ranges_by_node) {
      if (ranges.empty()) {
        return "a node owns no range";
      }
      for (const Range& range : ranges) {
        owned_point_count += range.size();
      }
    }
    if (owned_point_count != ring_size) {
      return fmt::format("the nodes own {} of {} points", owned_point_count, ring_size);
    }
    if (!remains_true_for(200ms, [&] { return get_ranges_by_node(); }, ranges_by_node)) {
      return "the ranges changed within 200 ms";
    }
    return "";
  }

  testing::AssertionResult append_log(testing::AssertionResult result) {
    const std::scoped_lock lock(mutex_);
    return result << "\n" << log_text_;
  }

  TempDirectory temp_directory_;
  std::mutex mutex_;
  std::string log_text_;
  std::array<SampledPoint, sample_count> sampled_points_{};
  std::atomic<int> loss_count_ = 0;
  std::atomic<int> churn_join_count_ = 0;

 public:
  /// Declared last, so that the nodes stop before the members that they use are destroyed.
  std::list<Node> nodes;
};

}  // namespace hashring::test
