#pragma once

#include <hashring/log.h>
#include <hashring/store.h>

#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

namespace hashring {

/// Subscribes to a store on a dedicated thread, and wakes a waiting reader after each change. It
/// subscribes again after a failure.
class ChangeNotifier final : public StoreWatcher {
 public:
  /// `store` must outlive this object.
  ChangeNotifier(MembershipStore& store, Logger log);
  ~ChangeNotifier() override;
  ChangeNotifier(const ChangeNotifier&) = delete;
  ChangeNotifier& operator=(const ChangeNotifier&) = delete;

  /// Blocks until the store has reported a change since the previous call, `timeout` has elapsed,
  /// or `stop` is requested.
  void wait_for_change(Duration timeout, const std::stop_token& stop);

  // A new subscription counts as a change, because earlier changes were not pushed.
  void on_subscribed() override { on_notice(); }
  void on_deltas(std::vector<Delta> /*deltas*/) override { on_notice(); }
  void on_notice() override;

 private:
  void run_subscription_loop(const std::stop_token& stop);

  MembershipStore& store_;
  Logger log_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool notified_ = false;
  std::stop_source stop_source_;
  std::jthread thread_;
};

}  // namespace hashring
