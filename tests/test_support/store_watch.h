#pragma once

#include <hashring/store.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "test_support/wait.h"

namespace hashring::test {

/// Runs `watch_changes` on a separate thread, and records its notifications and its error.
class StoreWatch : private StoreWatcher {
 public:
  explicit StoreWatch(MembershipStore& store)
      : thread_([this, &store](const std::stop_token& stop) {
          try {
            store.watch_changes(*this, stop);
          } catch (const Error& error) {
            const std::scoped_lock lock(mutex_);
            error_ = error.what();
          }
        }) {}

  /// Fails without waiting for the timeout if `watch_changes` throws before it subscribes.
  [[nodiscard]] testing::AssertionResult wait_for_subscription() const {
    const testing::AssertionResult result =
        wait_until([&] { return std::pair(subscribed_.load(), get_error()); },
                   testing::Not(testing::Pair(false, "")));
    if (result && !subscribed_) {
      return testing::AssertionFailure() << "the subscription failed: " << get_error();
    }
    return result;
  }
  /// Waits until the last pushed delta ends at or after `revision`.
  [[nodiscard]] testing::AssertionResult wait_for_revision(Revision revision) const {
    return wait_until([&] { return find_last_revision(); },
                      testing::Optional(testing::Ge(revision)));
  }
  [[nodiscard]] testing::AssertionResult wait_for_error() const {
    return wait_until([&] { return get_error(); }, testing::Not(testing::IsEmpty()));
  }
  void stop() { thread_ = {}; }

  int get_notice_count() const { return notice_count_; }
  std::vector<Delta> get_deltas() const {
    const std::scoped_lock lock(mutex_);
    return deltas_;
  }
  std::string get_error() const {
    const std::scoped_lock lock(mutex_);
    return error_;
  }

 private:
  std::optional<Revision> find_last_revision() const {
    const std::scoped_lock lock(mutex_);
    return deltas_.empty() ? std::nullopt : std::optional(deltas_.back().to);
  }

  void on_subscribed() override { subscribed_ = true; }
  void on_notice() override { ++notice_count_; }
  void on_deltas(std::vector<Delta> deltas) override {
    const std::scoped_lock lock(mutex_);
    deltas_.append_range(deltas);
  }

  mutable std::mutex mutex_;
  std::vector<Delta> deltas_;
  std::string error_;
  std::atomic<bool> subscribed_ = false;
  std::atomic<int> notice_count_ = 0;
  std::jthread thread_;
};

}  // namespace hashring::test
