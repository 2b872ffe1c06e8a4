// Tests the migration of format 1 rings. Release 0.1.0 wrote the files in format_1/ with a revision
// floor in the year 2100, so tokens increase only if the migration preserves the revision. The
// `running` files have two members with a lease of 3 s.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <hashring/node.h>
#include <hashring/ring_view.h>

#include <future>
#include <iterator>
#include <regex>
#include <set>
#include <sstream>

#include "local_ring_directory.h"
#include "test_support/matchers.h"
#include "test_support/store_parameterized_test.h"
#include "test_support/wait.h"
#include "util/private_directory.h"

namespace hashring::test {
namespace {

constexpr Revision revision_floor = 4'102'444'800'000'000;

class MigrationTest : public StoreParameterizedTest {
 protected:
  std::string get_url() const { return redis_ ? get_store_url() : local_ring_.get_url(); }

  /// Loads the file `name` from format_1/ as if the current server had just written it. Returns the
  /// ring's revision.
  Revision load_ring(const std::string& name) {
    const std::string content =
        read_file(fmt::format(HASHRING_SOURCE_DIR "/tests/store/format_1/{}.{}", name, GetParam()));
    Revision revision = 0;
    const std::regex pattern("41024448[0-9]{8}");
    for (auto match = std::sregex_iterator(content.begin(), content.end(), pattern);
         match != std::sregex_iterator(); ++match) {
      revision = std::max<Revision>(revision, std::stoull(match->str()));
    }
    EXPECT_GT(revision, revision_floor);
    redis_ ? load_into_redis(content) : load_into_directory(content, revision);
    return revision;
  }

  /// Returns the ring's stored data as text, for detecting a modification.
  std::string dump_ring() const {
    if (!redis_) {
      return local_ring_.get_version() + read_file(local_ring_.get_state_path());
    }
    // The order of a hash's fields may change without a write.
    std::istringstream text(redis_->run_cli({"HGETALL", "{ring}:hashring"}) + "\n" +
                            redis_->run_cli({"KEYS", "*"}) + "\n" +
                            redis_->run_cli({"ZRANGE", "ring", "0", "-1", "WITHSCORES"}));
    const std::multiset<std::string> sorted_fields{std::istream_iterator<std::string>(text), {}};
    return fmt::to_string(fmt::join(sorted_fields, " "));
  }

  NodeOptions make_options() {
    return {.store = get_url(),
            .lock_folder = temp_directory_ / "locks",
            .log = [this](const LogRecord& record) {
              waiting_message_count_ += record.message.contains("0.1 are still running") ? 1 : 0;
            }};
  }

  std::atomic<int> waiting_message_count_ = 0;

 private:
  /// Runs `commands`, then sets the stored server id to this server's and makes the leases end in
  /// about 4 s.
  void load_into_redis(const std::string& commands) const {
    const std::string server_info = redis_->run_cli({"INFO", "server"});
    run_process({.command = {"redis-cli", "-u", redis_->get_url()},
                 .input = commands + "HSET {ring}:hashring server " +
                          server_info.substr(server_info.find("run_id:") + 7, 16)});
    redis_->run_cli({"EVAL", R"(
        for _, id in ipairs(redis.call('ZRANGE', KEYS[1], 0, '(+inf', 'BYSCORE')) do
          redis.call('ZADD', KEYS[1], (redis.call('TIME')[1] + 4) * 1e6, id)
        end)",
                     "1", "{ring}:hashring.ends"});
  }

  /// Writes `content` with a clock offset that makes the store's time equal to the time of the
  /// file's last request.
  void load_into_directory(const std::string& content, Revision revision) const {
    std::smatch header;
    ASSERT_TRUE(std::regex_search(content, header, std::regex("^1 -?[0-9]+( [0-9]+ ([0-9]+))")));
    const Duration clock_offset =
        Duration(std::stoll(header[2])) - LocalClock::now().time_since_epoch();
    local_ring_.replace_files(
        fmt::format("{}.{}.0", revision, get_boot_id()),
        fmt::format("1 {}{}{}", clock_offset.count(), header[1].str(), header.suffix().str()));
  }

  LocalRingDirectory local_ring_;
};

TEST_P(MigrationTest, NodeMigratesStoppedRingImmediatelyAndTokensIncrease) {
  const Revision revision = load_ring("stopped");
  const std::string original_dump = dump_ring();
  EXPECT_TRUE(RingView({.store = get_url()}).read().nodes.empty());
  EXPECT_EQ(dump_ring(), original_dump);

  Node node(make_options());
  auto start_result = std::async(std::launch::async, [&] { node.start(); });
  ASSERT_EQ(start_result.wait_for(30s), std::future_status::ready)
      << "start() should not wait for the 60 s lease";
  EXPECT_GT(node.hold("key").token(), revision);
  if (redis_) {
    EXPECT_EQ(redis_->run_cli({"EXISTS", "{ring}:hashring.ends", "{ring}:hashring.gone"}), "0");
    EXPECT_EQ(redis_->run_cli({"HGET", "{ring}:hashring", "format"}), "2");
  }
}

TEST_P(MigrationTest, InitializeMigratesStoppedRing) {
  const Revision revision = load_ring("stopped");
  RingView view({.store = get_url()});
  EXPECT_TRUE(view.initialize_ring());
  EXPECT_GT(view.read().revision, revision);
}

TEST_P(MigrationTest, NodeWaitsWithoutWritingUntilFormat1LeasesExpire) {
  NodeOptions options = make_options();
  options.lease = 1s;
  Node node(options);
  RingView view({.store = get_url()});
  const Revision revision = load_ring("running");
  const std::string original_dump = dump_ring();
  auto start_result = std::async(std::launch::async, [&] { node.start(); });
  EXPECT_THAT([&] { view.initialize_ring(); }, throws_with_message<MigrationPending>("stop them"));
  EXPECT_TRUE(wait_until([&] { return waiting_message_count_.load(); }, testing::Gt(0)));
  EXPECT_EQ(dump_ring(), original_dump);

  start_result.get();
  EXPECT_EQ(waiting_message_count_, 1);
  EXPECT_EQ(node.node_count(), 1U)
      << "the format 1 members' mirror points must not count as legacy nodes";
  EXPECT_GT(node.hold("key").token(), revision);
}

TEST(RedisMigrationTest, InitializeRejectsRingWithMembersCopiedFromAnotherServer) {
  const RedisServer redis;
  run_process({.command = {"redis-cli", "-u", redis.get_url()},
               .input = read_file(HASHRING_SOURCE_DIR "/tests/store/format_1/running.redis")});
  redis.run_cli(
      {"ZUNIONSTORE", "{ring}:hashring.ends", "1", "{ring}:hashring.ends", "WEIGHTS", "0.5"});
  EXPECT_THAT([&] { RingView({.store = redis.get_url()}).initialize_ring(); },
              throws_with_message<Error>("is not new"));
}

HASHRING_TEST_ON_EACH_STORE(MigrationTest);

}  // namespace
}  // namespace hashring::test
