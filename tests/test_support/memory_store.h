#pragma once

#include <hashring/store_state.h>

#include <functional>
#include <string>
#include <utility>

namespace hashring::test {

/// An in-memory store whose clock and server identity the test controls. It pushes no changes.
class MemoryStore final : public MembershipStore {
 public:
  CommitResult commit(const Transaction& transaction, std::stop_token stop) override {
    if (before_next_commit) {
      std::exchange(before_next_commit, nullptr)();
    }
    const auto status =
        state.apply_transaction(transaction, {now, identity, std::to_string(++commit_count_)});
    return {status, read_changes(transaction.query, stop)};
  }

  Changes read_changes(const Query& query, std::stop_token /*stop*/) override {
    Changes changes = state.read_changes(query, now);
    changes.legacy_replicas = legacy_replicas;
    return changes;
  }

  void watch_changes(StoreWatcher& /*watcher*/, std::stop_token /*stop*/) override {}

  StoreState state;
  StoreTime now{std::chrono::seconds(1'000'000)};
  std::string identity = "first";
  std::vector<LegacyReplica> legacy_replicas;
  /// If set, the next `commit` calls it once before applying its transaction.
  std::function<void()> before_next_commit;

 private:
  std::uint64_t commit_count_ = 0;
};

}  // namespace hashring::test
