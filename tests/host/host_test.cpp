#include <hashring/host.h>
#include <hashring/key_source.h>
#include <hashring/work_plugin.h>

#include <future>
#include <map>
#include <mutex>
#include <set>

#include "host_fixture.h"
#include "test_support/matchers.h"
#include "test_support/redis_server.h"

namespace hashring::test {
namespace {

/// A work plugin that several hosts share. It fails the test if a key is active on two hosts, or if
/// the token of a key does not increase.
class SharedPlugin final : public WorkPlugin {
 public:
  void on_acquired(const Job& job) override {
    const std::lock_guard lock(mutex_);
    EXPECT_TRUE(active_keys_.emplace(job.key).second) << job.key;
    Token& last_token = last_tokens_[std::string(job.key)];
    EXPECT_GT(job.token, last_token) << job.key;
    last_token = job.token;
  }

  void on_released(const Job& job, Release release) override {
    const std::lock_guard lock(mutex_);
    if (defers_releases_) {
      pending_releases_.emplace(job.key, std::move(release));
    } else {
      EXPECT_EQ(active_keys_.erase(std::string(job.key)), 1U);
    }
  }

  /// Keeps later releases pending, and their keys active, until `complete_releases`.
  void defer_releases() {
    const std::lock_guard lock(mutex_);
    defers_releases_ = true;
  }

  void complete_releases() {
    const std::lock_guard lock(mutex_);
    defers_releases_ = false;
    std::erase_if(active_keys_,
                  [this](const std::string& key) { return pending_releases_.contains(key); });
    pending_releases_.clear();
  }

  [[nodiscard]] testing::AssertionResult wait_for_active_keys(
      std::size_t key_count, std::size_t pending_release_count = 0) {
    const auto get_counts = [this] {
      const std::lock_guard lock(mutex_);
      return std::pair(active_keys_.size(), pending_releases_.size());
    };
    return wait_until(get_counts, testing::Pair(key_count, pending_release_count));
  }

 private:
  std::mutex mutex_;
  bool defers_releases_ = false;
  std::set<std::string> active_keys_;
  std::map<std::string, Token> last_tokens_;
  std::map<std::string, Release> pending_releases_;
};

/// Calls `Host::run` on another thread.
class RunningHost {
 public:
  explicit RunningHost(HostOptions options)
      : host_(std::move(options)),
        run_result_(
            std::async(std::launch::async, [this] { host_.run(stop_source_.get_token()); })) {}
  ~RunningHost() { stop_source_.request_stop(); }

  Host* operator->() { return &host_; }
  void request_stop() { stop_source_.request_stop(); }
  /// Rethrows any exception from `Host::run`.
  void stop_and_wait() {
    request_stop();
    run_result_.get();
  }

 private:
  Host host_;
  std::stop_source stop_source_;
  std::future<void> run_result_;
};

class HostTest : public testing::Test {
 protected:
  HostOptions make_options(Choice<KeySource> keys) {
    const auto append_to_log = [this](const LogRecord& record) {
      const std::lock_guard lock(mutex_);
      log_text_ += record.message + "\n";
    };
    return {.node = {.store = fixture_.store_url,
                     .lock_folder = fixture_ / "locks",
                     .log = append_to_log},
            .keys = std::move(keys),
            .work = plugin_};
  }

  [[nodiscard]] testing::AssertionResult wait_for_log(const std::string& substring) {
    const auto get_log_text = [this] {
      const std::lock_guard lock(mutex_);
      return log_text_;
    };
    return wait_until(get_log_text, HasSubstr(substring));
  }

  HostFixture fixture_;
  std::shared_ptr<SharedPlugin> plugin_ = std::make_shared<SharedPlugin>();

 private:
  std::mutex mutex_;
  std::string log_text_;
};

TEST_F(HostTest, StopsKeysConcurrentlyAndBlocksNextOwnerUntilReleasesComplete) {
  RunningHost first_host(make_options("0..99"));
  ASSERT_TRUE(plugin_->wait_for_active_keys(100));
  plugin_->defer_releases();
  first_host.request_stop();
  EXPECT_TRUE(plugin_->wait_for_active_keys(100, 100));

  RunningHost second_host(make_options("0..99"));
  EXPECT_TRUE(
      wait_until([&] { return second_host->node().stats().waiting_ranges; }, testing::Gt(0U)));
  EXPECT_EQ(second_host->stats().keys_owned, 0U);
  plugin_->complete_releases();
  first_host.stop_and_wait();
  EXPECT_TRUE(wait_until([&] { return second_host->stats().keys_owned; }, 100U));
  second_host.stop_and_wait();
  EXPECT_TRUE(plugin_->wait_for_active_keys(0));
}

TEST_F(HostTest, ReportsKeysThatExceedMaxKeys) {
  HostOptions options = make_options("0..99");
  options.node.max_keys = 70;
  RunningHost first_host(options);
  EXPECT_TRUE(wait_for_log("30 keys are waiting for capacity"));
  EXPECT_TRUE(plugin_->wait_for_active_keys(70));
  EXPECT_TRUE(wait_until([&] { return first_host->stats().keys_waiting; }, 30U));

  const RunningHost second_host(options);
  EXPECT_TRUE(plugin_->wait_for_active_keys(100));
  EXPECT_TRUE(wait_for_log("no keys are waiting"));
}

TEST_F(HostTest, WarnsAndKeepsLastValidListWhenKeySourceFails) {
  const std::string path = fixture_.write_file("keys", "a\nb\na\n");
  RunningHost host(make_options("file:" + path));
  ASSERT_TRUE(plugin_->wait_for_active_keys(2));
  std::filesystem::remove(path);
  EXPECT_TRUE(wait_for_log("No such file or directory; keeping the last list (2 keys)"));
  fixture_.write_file("keys", "c\nd\te\n");
  EXPECT_TRUE(wait_for_log("line 2"));
  EXPECT_EQ(host->stats().keys_owned, 2U);
  fixture_.write_file("keys", "b\nc\nd\n");
  EXPECT_TRUE(plugin_->wait_for_active_keys(3));
  EXPECT_TRUE(wait_for_log("the key source is readable again"));
  fixture_.write_file("keys", "");
  EXPECT_TRUE(wait_for_log("the key list is empty"));
  EXPECT_TRUE(plugin_->wait_for_active_keys(0));
}

TEST_F(HostTest, PassesWorkloadToPolicyBeforeJoinAndAfterEachListChange) {
  struct RecordingPolicy final : WeightingPolicy {
    std::optional<Duration> get_rebalance_delay(const PlacementContext& context) const override {
      record_workload_size(context);
      return std::nullopt;
    }
    std::vector<Point> compute_points(const PlacementContext& context) const override {
      record_workload_size(context);
      return {0};
    }
    void record_workload_size(const PlacementContext& context) const {
      EXPECT_NE(context.workload, nullptr);
      workload_size = context.workload != nullptr ? context.workload->size() : 0;
    }
    mutable std::atomic<std::size_t> workload_size = 0;
  };
  const auto policy = std::make_shared<RecordingPolicy>();
  HostOptions options = make_options("file:" + fixture_.write_file("keys", "a\nb\nb\t7\n"));
  options.node.weighting = policy;
  const RunningHost host(options);
  EXPECT_TRUE(wait_until([&] { return policy->workload_size.load(); }, 2U));
  fixture_.write_file("keys", "a\nb\nc\n");
  EXPECT_TRUE(wait_until([&] { return policy->workload_size.load(); }, 3U));
}

TEST_F(HostTest, StopsCleanlyDuringInitialKeyRead) {
  struct BlockingKeySource final : KeySource {
    KeyList read(std::stop_token stop) override {
      read_started = true;
      EXPECT_TRUE(wait_until([&] { return stop.stop_requested(); }, true));
      throw Cancelled("the read was cancelled");
    }
    std::atomic<bool> read_started = false;
  };
  const auto source = std::make_shared<BlockingKeySource>();
  RunningHost host(make_options(source));
  ASSERT_TRUE(wait_until([&] { return source->read_started.load(); }, true));
  EXPECT_NO_THROW(host.stop_and_wait());
}

TEST_F(HostTest, StopsCleanlyDuringRecoveryWait) {
  const RedisServer empty_redis;
  HostOptions options = make_options("0..99");
  options.node.store = empty_redis.get_url();
  RunningHost host(options);
  ASSERT_TRUE(wait_for_log("hashring init"));
  EXPECT_NO_THROW(host.stop_and_wait());
  EXPECT_EQ(host->stats().keys_owned, 0U);
}

TEST_F(HostTest, StopsCleanlyAtAnyTimeDuringStartup) {
  for (Duration delay{}; delay < 10ms; delay += 500us) {
    RunningHost host(make_options("0..99"));
    std::this_thread::sleep_for(delay);
    EXPECT_NO_THROW(host.stop_and_wait());
    EXPECT_TRUE(plugin_->wait_for_active_keys(0));
  }
}

TEST_F(HostTest, RejectsMissingKeySource) {
  EXPECT_THAT([&] { const Host host(make_options({})); },
              throws_with_message<ConfigError>("keys is not set"));
}

TEST_F(HostTest, RejectsKeyFilePathWithoutPrefix) {
  fixture_.write_file("keys", "a\n");
  EXPECT_THAT(run_process(fixture_.make_process_options({"--keys", "./keys"})).stderr_text,
              HasSubstr(R"(write "file:./keys")"));
}

TEST_F(HostTest, RunThrowsForUnreadableKeyFileAndForSecondCall) {
  Host host(make_options("file:" + fixture_ / "missing"));
  EXPECT_THAT([&] { host.run({}); }, throws_with_message<ConfigError>("cannot read the key file"));
  EXPECT_THROW(host.run({}), UsageError);
}

TEST_F(HostTest, ValidatesCommandForWorkPlugin) {
  // Returns an empty string if the host accepts the options.
  const auto get_config_error = [&](const char* plugin_name, Strings command,
                                    Settings settings = {}) -> std::string {
    HostOptions options = make_options("0..1");
    options.work = plugin_name;
    options.command = std::move(command);
    options.work_settings = std::move(settings);
    try {
      const Host host(options);
    } catch (const ConfigError& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_THAT(get_config_error("log", {"true"}), HasSubstr("choose exec or pipe"));
  EXPECT_THAT(get_config_error("pipe", {}), HasSubstr("needs a command"));
  EXPECT_THAT(get_config_error("exec", {"no-such-program"}), HasSubstr("not on PATH"));
  EXPECT_THAT(get_config_error("exec", {fixture_.write_file("text", "")}),
              HasSubstr("not an executable file"));
  EXPECT_THAT(get_config_error("exec", {"true"}, {{"grace", "30s"}}), HasSubstr("shorter than"));
  EXPECT_THAT(get_config_error("exec", {"sh", "-c", "sync {key}"}), HasSubstr("read HASHRING_KEY"));
  EXPECT_THAT(get_config_error("exec", {"env", "bash", "-ec", "./{key}"}),
              HasSubstr("run as code"));
  EXPECT_EQ(get_config_error("exec", {"sh", "-c", "sync \"$1\"", "sh", "{key}"}), "");
  EXPECT_EQ(get_config_error("exec", {"true", "-c", "{key}.toml"}), "");
}

}  // namespace
}  // namespace hashring::test
