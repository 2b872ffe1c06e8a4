// Tests the key source redis:SET.

#include <hashring/key_source.h>

#include <future>

#include "store_helpers.h"
#include "test_support/fault_proxy.h"

namespace hashring::test {
namespace {

class RedisSourceTest : public testing::Test {
 protected:
  using CostsByKey = std::map<std::string, float>;

  static std::shared_ptr<KeySource> open_source(const std::string& store, Settings settings = {},
                                                const std::string& spec = "redis:accounts") {
    settings.set("interval", "10ms");
    return Modules().load<KeySource>(spec, {.settings = settings, .store = store, .attempt = 20s});
  }

  CostsByKey read_costs() {
    const KeyList list = source_->read({});
    CostsByKey costs;
    for (std::size_t index = 0; index < list.size(); ++index) {
      costs.emplace(list[index], list.cost(index));
    }
    return costs;
  }

  void add_many_keys() {
    server_.run_cli(
        {"EVAL", "for i = 1, 20000 do redis.call('SADD', 'accounts', 'a' .. i) end", "0"});
  }

  RedisServer server_;
  FaultProxy proxy_{server_.get_port()};
  std::shared_ptr<KeySource> source_ = open_source(proxy_.get_url());
};

TEST_F(RedisSourceTest, ReadsLargeSetInPages) {
  add_many_keys();
  EXPECT_EQ(read_costs().size(), 20000U);
  EXPECT_THAT(server_.run_cli({"INFO", "commandstats"}),
              testing::ContainsRegex("cmdstat_sscan:calls=[0-9][0-9]"));
}

TEST_F(RedisSourceTest, UsesScoresAsCosts) {
  server_.run_cli({"ZADD", "accounts", "2.5", "large account", "0", "free"});
  EXPECT_EQ(read_costs(), (CostsByKey{{"large account", 2.5}, {"free", 0}}));
  server_.run_cli({"ZADD", "accounts", "-1", "bad"});
  EXPECT_THAT(get_error_message<ConfigError>([&] { read_costs(); }), HasSubstr("\"accounts\""));
}

TEST_F(RedisSourceTest, WaitsUntilSetChanges) {
  server_.run_cli({"SADD", "accounts", "a"});
  read_costs();
  auto wait_future = std::async(std::launch::async, [&] { return source_->wait({}); });
  EXPECT_EQ(wait_future.wait_for(200ms), std::future_status::timeout);
  server_.run_cli({"SADD", "next", "b"});
  server_.run_cli({"RENAME", "next", "accounts"});
  EXPECT_TRUE(wait_future.get());
  EXPECT_EQ(read_costs(), (CostsByKey{{"b", 1}}));
  std::jthread([&](const std::stop_token& stop) {
    EXPECT_FALSE(source_->wait(stop));
  }).request_stop();
}

TEST_F(RedisSourceTest, AcceptsInitiallyMissingSetButRejectsDeletedSet) {
  EXPECT_EQ(read_costs(), CostsByKey{});
  server_.run_cli({"SADD", "accounts", "a"});
  ASSERT_TRUE(source_->wait({}));
  EXPECT_EQ(read_costs().size(), 1U);
  server_.run_cli({"FLUSHALL"});
  ASSERT_TRUE(source_->wait({}));
  EXPECT_THAT(get_error_message<StoreError>([&] { read_costs(); }), HasSubstr("no longer exists"));
  EXPECT_TRUE(source_->wait({}));
}

TEST_F(RedisSourceTest, ThrowsInsteadOfReturningPartialList) {
  add_many_keys();
  proxy_.close_after(50'000);
  EXPECT_THROW(read_costs(), StoreError);

  const std::uint64_t initial_byte_count = proxy_.get_forwarded_byte_count();
  proxy_.set_delay(50ms);
  auto read_future = std::async(std::launch::async, [&] { return read_costs(); });
  ASSERT_TRUE(
      wait_until([&] { return proxy_.get_forwarded_byte_count(); }, Gt(initial_byte_count + 5000)));
  proxy_.block_traffic();
  server_.run_cli({"DEL", "accounts"});
  proxy_.clear_faults();
  EXPECT_THAT(get_error_message<StoreError>([&] { read_future.get(); }), HasSubstr("deleted"));
}

TEST_F(RedisSourceTest, ReadsFromServerInUrlSetting) {
  server_.run_cli({"-n", "2", "SADD", "accounts", "a"});
  EXPECT_EQ(open_source("local", {{"url", server_.get_url() + "/2"}})->read({}).size(), 1U);
}

TEST_F(RedisSourceTest, RequiresOnlyDocumentedPermissions) {
  server_.run_cli({"SADD", "accounts", "a"});
  server_.run_cli({"ACL", "SETUSER", "default", "reset", "on", "nopass", "~accounts", "+type",
                   "+scard", "+sscan", "+watch", "+multi", "+exec"});
  EXPECT_EQ(read_costs().size(), 1U);
}

TEST_F(RedisSourceTest, ReportsEachDeniedCommandOnFirstRead) {
  server_.run_cli({"SADD", "accounts", "a"});
  for (const std::string command : {"type", "scard", "sscan", "watch", "multi", "exec"}) {
    server_.run_cli({"ACL", "SETUSER", "default", "+@all", "-" + command});
    EXPECT_THAT(get_error_message<ConfigError>([&] { read_costs(); }),
                HasSubstr("'" + command + "'"));
  }
}

TEST_F(RedisSourceTest, ReportsCauseOfInvalidConfiguration) {
  EXPECT_THAT(get_error_message<ConfigError>([&] { open_source("local"); }),
              HasSubstr("setting url"));
  EXPECT_THAT(get_error_message<ConfigError>(
                  [&] { open_source(server_.get_url(), {}, "redis://:secret@127.0.0.1"); }),
              AllOf(HasSubstr("name of a set"), Not(HasSubstr("secret"))));
  server_.run_cli({"LPUSH", "accounts", "a"});
  EXPECT_THAT(get_error_message<ConfigError>([&] { read_costs(); }), HasSubstr("is a list"));
}

}  // namespace
}  // namespace hashring::test
