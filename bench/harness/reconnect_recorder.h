#pragma once

#include <hashring/module.h>
#include <hashring/store.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "harness/bench_store.h"
#include "protocol/timing.h"

namespace hashring::bench {

/// Records when nodes reconnect after a restart of their store.
class ReconnectRecorder {
 public:
  /// Opens `store` for one node, and records that node's reconnections. The result must not outlive
  /// this recorder.
  std::shared_ptr<MembershipStore> open_store(const BenchStore& store, Duration lease) {
    const ModuleContext context{.ring = store.get_ring_name(),
                                .attempt = Timing{lease}.get_request_timeout()};
    return std::make_shared<RecordingStore>(
        *this, Modules().load<MembershipStore>(store.get_url(), context));
  }

  /// Returns the latest start time of a commit by a joined member that returned `wrong_epoch`. That
  /// status is how a member first detects the restart.
  LocalTime get_last_reconnect_time() const {
    const std::scoped_lock lock(mutex_);
    return last_reconnect_time_;
  }

 private:
  class RecordingStore final : public MembershipStore {
   public:
    RecordingStore(ReconnectRecorder& recorder, std::shared_ptr<MembershipStore> store)
        : recorder_(recorder), store_(std::move(store)) {}

    CommitResult commit(const Transaction& transaction, std::stop_token stop) override {
      const LocalTime start_time = LocalClock::now();
      CommitResult result = store_->commit(transaction, stop);
      if (result.status == CommitResult::Status::wrong_epoch && transaction.lease &&
          transaction.lease->acknowledged_sequence > 0) {
        recorder_.record_reconnect(start_time);
      }
      return result;
    }
    Changes read_changes(const Query& query, std::stop_token stop) override {
      return store_->read_changes(query, stop);
    }
    void watch_changes(StoreWatcher& watcher, std::stop_token stop) override {
      store_->watch_changes(watcher, stop);
    }

   private:
    ReconnectRecorder& recorder_;
    std::shared_ptr<MembershipStore> store_;
  };

  void record_reconnect(LocalTime time) {
    const std::scoped_lock lock(mutex_);
    last_reconnect_time_ = std::max(last_reconnect_time_, time);
  }

  mutable std::mutex mutex_;
  LocalTime last_reconnect_time_{};
};

}  // namespace hashring::bench
