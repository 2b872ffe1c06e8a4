#include "host/key_dispatcher.h"

#include <map>
#include <random>
#include <set>

#include "test_support/poll.h"
#include "test_support/property.h"
#include "util/text.h"

namespace hashring::test {
namespace {

/// Hashes the decimal key n to the point n / 2, so that pairs of keys collide.
class HalvingHasher final : public Hasher {
 public:
  std::string_view name() const noexcept override { return "halving"; }
  Point ring_point(std::string_view key) const noexcept override {
    return *parse_number<Point>(key) / 2;
  }
};

Point hash_key(std::string_view key) { return HalvingHasher().ring_point(key); }

/// Acts as both the node and the work plugin of a `KeyDispatcher`, and checks the `WorkPlugin`
/// contract in each callback.
class DispatcherHarness final : public WorkPlugin {
 public:
  explicit DispatcherHarness(std::uint64_t max_keys = 0)
      : max_keys_(max_keys),
        dispatcher(*this, queue_, [this](std::string_view key) { return owns_key(key); }, max_keys,
                   {}) {}

  void on_acquired(const Job& job) override {
    const std::string key(job.key);
    ++start_counts[key];
    EXPECT_TRUE(owns_key(key) && listed_keys.contains(key)) << key;
    EXPECT_EQ(job.token, owned_points[hash_key(key)]);
    EXPECT_FALSE(running_keys.contains(key) || pending_releases.contains(key)) << key;
    if (failing_keys.contains(key)) {
      throw std::runtime_error("injected failure");
    }
    running_keys[key] = job.token;
    EXPECT_TRUE(max_keys_ == 0 || running_keys.size() + pending_releases.size() <= max_keys_);
  }

  void on_released(const Job& job, Release release) override {
    const std::string key(job.key);
    EXPECT_FALSE(owned_points.contains(hash_key(key)) && listed_keys.contains(key)) << key;
    EXPECT_EQ(running_keys[key], job.token);
    running_keys.erase(key);
    if (defers_releases) {
      pending_releases.emplace(key, std::move(release));
    }
  }

  void set_key_list(const std::set<std::string>& keys) {
    listed_keys = keys;
    KeyList list;
    for (const std::string& key : keys) {
      // Each key is added twice, to cover deduplication.
      list.add(key);
      list.add(key);
    }
    const auto new_table = std::make_shared<KeyTable>(list, HalvingHasher());
    dispatcher.replace_table(new_table, table_->map_indices_to(*new_table), nullptr);
    table_ = new_table;
  }

  void acquire_range(Range range) {
    ++last_token_;
    for (Point point = range.first; point <= range.last; ++point) {
      owned_points[point] = last_token_;
    }
    dispatcher.acquire_claims(std::array{Claim{range, last_token_}});
  }

  void release_range(Range range) {
    std::array<ReleaseGuard, 1> guards{std::make_shared<int>()};
    for (Point point = range.first; point <= range.last; ++point) {
      owned_points.erase(point);
      handover_guards[point] = guards[0];
    }
    dispatcher.release_claims(std::array{Claim{range, 0}}, guards, StopCause::released);
  }

  /// Dispatches at the current time plus `time_offset`. Then checks that no range with a stopping
  /// key has been handed over.
  void dispatch_batch(Duration time_offset = {}) {
    dispatcher.dispatch_batch(LocalClock::now() + time_offset);
    for (const auto& [key, release] : pending_releases) {
      const Point point = hash_key(key);
      EXPECT_TRUE(owned_points.contains(point) || !handover_guards[point].expired()) << key;
    }
  }

  bool owns_key(std::string_view key) const {
    return has_lease && owned_points.contains(hash_key(key));
  }

 private:
  const std::uint64_t max_keys_;
  Token last_token_ = 0;
  std::shared_ptr<KeyTable> table_ = std::make_shared<KeyTable>();
  /// Declared before `dispatcher` and `pending_releases`, which refer to it.
  WorkQueue queue_;

 public:
  KeyDispatcher dispatcher;

  // The state of the simulated node.
  bool has_lease = true;
  std::set<std::string> listed_keys;
  std::map<Point, Token> owned_points;
  /// The guard of a point expires when its handover completes.
  std::map<Point, std::weak_ptr<const void>> handover_guards;

  // The state of the simulated plugin.
  bool defers_releases = false;
  /// `on_acquired` throws for these keys.
  std::set<std::string> failing_keys;
  std::map<std::string, int> start_counts;
  std::map<std::string, Token> running_keys;
  std::map<std::string, Release> pending_releases;
};

constexpr Point point_count = 12;

/// Selects each key with a probability of `percentage` / 100.
std::set<std::string> select_random_keys(std::mt19937& random, unsigned percentage) {
  std::set<std::string> keys;
  for (Point key = 0; key < 2 * point_count; ++key) {
    if (random() % 100 < percentage) {
      keys.insert(std::to_string(key));
    }
  }
  return keys;
}

/// Acquires or releases a random range. Like a node, it does not reacquire a point before that
/// point's handover has completed.
void toggle_random_range(DispatcherHarness& harness, std::mt19937& random) {
  const auto begin = static_cast<Point>(random() % point_count);
  const bool is_owned = harness.owned_points.contains(begin);
  Point end = begin;
  while (end < point_count && harness.owned_points.contains(end) == is_owned &&
         harness.handover_guards[end].expired() && random() % 5 != 0) {
    ++end;
  }
  if (end > begin) {
    is_owned ? harness.release_range({begin, end - 1}) : harness.acquire_range({begin, end - 1});
  }
}

void apply_random_operation(DispatcherHarness& harness, std::mt19937& random) {
  switch (random() % 8) {
    case 0:
      harness.set_key_list(select_random_keys(random, 70));
      break;
    case 1:
      std::erase_if(harness.pending_releases, [&](const auto&) { return random() % 2 == 0; });
      break;
    case 2:
      harness.failing_keys = select_random_keys(random, 20);
      harness.defers_releases = random() % 3 != 0;
      break;
    case 3:
      for (const std::string& key : select_random_keys(random, 10)) {
        harness.running_keys.erase(key);
        harness.dispatcher.fail_key(hash_key(key), key, "injected failure");
      }
      break;
    case 4:
      if (random() % 5 == 0) {
        harness.running_keys.clear();
        harness.dispatcher.fail_all_keys("injected failure");
      }
      break;
    default:
      toggle_random_range(harness, random);
  }
}

TEST(KeyDispatcherTest, SatisfiesPluginContractForRandomOperations) {
  check_property([](std::uint32_t seed, bool has_max_keys) {
    std::mt19937 random(seed);
    const std::size_t max_running_count = has_max_keys ? 5 : 100;
    DispatcherHarness harness(has_max_keys ? max_running_count : 0);
    for (int step = 0; step < 80; ++step) {
      apply_random_operation(harness, random);
      if (random() % 3 != 0) {
        harness.dispatch_batch(random() % 2 == 0 ? 0s : 1min);
      }
    }
    harness.failing_keys.clear();
    harness.pending_releases.clear();
    harness.dispatch_batch(1min);

    const auto owned_count = static_cast<std::size_t>(std::ranges::count_if(
        harness.listed_keys, [&](const auto& key) { return harness.owns_key(key); }));
    const std::size_t running_count = harness.running_keys.size();
    const HostStats stats = harness.dispatcher.get_stats();
    RC_ASSERT(running_count == std::min(owned_count, max_running_count));
    RC_ASSERT(stats.keys_owned == running_count);
    RC_ASSERT(stats.keys_waiting == owned_count - running_count);
    RC_ASSERT(stats.keys_known == harness.listed_keys.size());
    RC_ASSERT(std::ranges::all_of(harness.handover_guards,
                                  [](auto& entry) { return entry.second.expired(); }));
    RC_ASSERT_FALSE(testing::Test::HasFailure());
  });
}

TEST(KeyDispatcherTest, StartsNoKeyWithoutValidLease) {
  DispatcherHarness harness;
  harness.set_key_list({"0", "1"});
  harness.acquire_range({0, 0});
  harness.has_lease = false;
  EXPECT_TRUE(harness.dispatcher.dispatch_batch(LocalClock::now()).has_value());
  EXPECT_TRUE(harness.start_counts.empty());
  harness.has_lease = true;
  harness.dispatch_batch(1s);
  EXPECT_EQ(harness.running_keys.size(), 2U);
}

TEST(KeyDispatcherTest, CompletesHandoverOfEachRangeIndependently) {
  DispatcherHarness harness;
  harness.defers_releases = true;
  harness.set_key_list({"0", "2"});
  harness.acquire_range({0, 1});
  harness.dispatch_batch();
  harness.release_range({0, 0});
  harness.release_range({1, 1});
  harness.pending_releases.erase("2");
  harness.dispatch_batch();
  EXPECT_FALSE(harness.handover_guards[0].expired());
  EXPECT_TRUE(harness.handover_guards[1].expired());
}

TEST(KeyDispatcherTest, RetriesFailedKeyAfterBackoffAndStartsOtherKeys) {
  DispatcherHarness harness;
  harness.failing_keys = {"0"};
  harness.set_key_list({"0", "1"});
  harness.acquire_range({0, 0});
  harness.dispatch_batch();
  harness.dispatch_batch(-1min);
  EXPECT_EQ(harness.start_counts, (std::map<std::string, int>{{"0", 1}, {"1", 1}}));
  harness.dispatch_batch(RetryState::backoff.min_delay);
  EXPECT_EQ(harness.start_counts, (std::map<std::string, int>{{"0", 2}, {"1", 1}}));
  EXPECT_EQ(harness.dispatcher.get_stats().worker_restarts, 1U);
}

TEST(RetryStateTest, DoublesDelayUpToMaximumAndResetsAfterLongRun) {
  RetryState retry_state;
  LocalTime now{1h};
  std::vector<Duration> delays;
  for (int failure_count = 0; failure_count < 11; ++failure_count) {
    const LocalTime retry_time = retry_state.schedule_retry(now, 0);
    delays.push_back(retry_time - std::exchange(now, retry_time));
  }
  EXPECT_EQ(delays, (std::vector<Duration>{100ms, 200ms, 400ms, 800ms, 1600ms, 3200ms, 6400ms,
                                           12800ms, 25600ms, 30s, 30s}));
  EXPECT_EQ(retry_state.schedule_retry(now + 30s, 0), now + 30s + 100ms);
}

}  // namespace
}  // namespace hashring::test
