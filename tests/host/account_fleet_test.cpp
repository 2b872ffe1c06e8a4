#include <fmt/format.h>
#include <sys/resource.h>

#include <deque>
#include <filesystem>

#include "account_server.h"
#include "host_fixture.h"
#include "test_support/redis_server.h"

namespace hashring::test {
namespace {

/// Runs hosts with the `accounts` plugin of examples/plugin against an `AccountServer`.
class AccountFleetTest : public testing::Test {
 protected:
  /// Replaces the key file with the account numbers in [`begin`, `end`).
  void write_accounts(int begin, int end) {
    accounts_.clear();
    for (int number = begin; number < end; ++number) {
      accounts_.insert(fmt::format("account:{}", number));
    }
    std::filesystem::rename(
        fixture_.write_file("accounts.tmp", fmt::to_string(fmt::join(accounts_, "\n"))),
        fixture_ / "accounts");
  }

  void add_host(const char* hasher = "xxhash") {
    hosts_.push_back(
        fixture_.start_host({"--keys", "file:accounts", "--hasher", hasher, "--work", "accounts",
                             "--set", fmt::format("work.port={}", server_.get_port())}));
  }

  testing::AssertionResult wait_for_logins_above(std::size_t login_count) const {
    return wait_until([&] { return server_.get_accepted_login_count(); }, testing::Gt(login_count));
  }

  /// Adds a host, and waits until it has joined and more than 5% of the accounts have moved.
  void scale_up() {
    const std::size_t initial_login_count = server_.get_accepted_login_count();
    add_host();
    EXPECT_TRUE(wait_for_stderr(*hosts_.back(), "joined the ring"));
    EXPECT_TRUE(wait_for_logins_above(initial_login_count + accounts_.size() / 20));
  }

  void scale_down() {
    // The other hosts may serve every account before this one has installed its SIGTERM handler.
    EXPECT_TRUE(wait_for_stderr(*hosts_.front(), "joined the ring"));
    expect_clean_stop(*hosts_.front());
    hosts_.pop_front();
  }

  /// Waits until exactly `accounts_` are connected, and expects that no login was rejected.
  void expect_accounts_connected(const char* step_name) {
    SCOPED_TRACE(step_name);
    EXPECT_TRUE(wait_until([&] { return server_.describe_mismatch(accounts_); }, "", 60s));
    EXPECT_EQ(server_.get_rejected_login_count(), 0U);
  }

  void stop_all_hosts() {
    while (!hosts_.empty()) {
      scale_down();
    }
    accounts_.clear();
    expect_accounts_connected("shutdown");
  }

  void run_two_hosts_with_fnv() {
    write_accounts(0, 100);
    add_host("fnv");
    add_host("fnv");
    expect_accounts_connected("startup");
    stop_all_hosts();
  }

  HostFixture fixture_;
  AccountServer server_;
  std::set<std::string> accounts_;
  std::deque<std::unique_ptr<Process>> hosts_;
};

TEST_F(AccountFleetTest, KeepsOneConnectionPerAccountDuringFleetAndListChanges) {
  rlimit file_limit{};
  ::getrlimit(RLIMIT_NOFILE, &file_limit);
  file_limit.rlim_cur = std::max<rlim_t>(file_limit.rlim_cur, 16'000);
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &file_limit), 0) << "the test needs 16,000 open files";
  const RedisServer redis;
  fixture_.store_url = redis.get_url();

  write_accounts(0, 10'000);
  add_host();
  expect_accounts_connected("startup");

  scale_up();
  scale_up();
  scale_up();
  expect_accounts_connected("scale-up");

  scale_down();
  expect_accounts_connected("scale-down");

  for (int restart_count = 0; restart_count < 3; ++restart_count) {
    scale_down();
    scale_up();
  }
  expect_accounts_connected("rolling restart");

  const std::size_t login_count_before_crash = server_.get_accepted_login_count();
  hosts_.front()->send_signal(SIGKILL);
  hosts_.pop_front();
  EXPECT_TRUE(wait_for_logins_above(login_count_before_crash));
  expect_accounts_connected("crash");

  write_accounts(1000, 11'000);
  expect_accounts_connected("list change");
  write_accounts(0, 10'000);
  scale_up();
  expect_accounts_connected("list change during scale-up");

  server_.disconnect_account("account:7");
  expect_accounts_connected("disconnect");
  stop_all_hosts();
}

TEST_F(AccountFleetTest, HostsShareAccountsWithExampleHasher) { run_two_hosts_with_fnv(); }

TEST_F(AccountFleetTest, ExampleBuildsAndRunsAgainstRelocatedPrefix) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "the example's own build has no sanitizer, so the release build covers it";
#endif
  const auto run_cmake = [](Strings arguments) {
    arguments.insert(arguments.begin(), HASHRING_CMAKE);
    const ProcessResult result = run_process({.command = arguments}, 240s);
    EXPECT_EQ(result.exit_code, 0) << result.stdout_text << result.stderr_text;
  };
  run_cmake({"--install", HASHRING_BUILD_DIR, "--prefix", fixture_ / "installed"});
  std::filesystem::rename(fixture_ / "installed", fixture_ / "moved prefix");
  run_cmake({"-S", std::string(HASHRING_SOURCE_DIR) + "/examples/plugin", "-B", fixture_ / "build",
             "-G", HASHRING_GENERATOR, "-DCMAKE_CXX_COMPILER=" + std::string(HASHRING_CXX),
             "-DCMAKE_PREFIX_PATH=" + fixture_ / "moved prefix"});
  run_cmake({"--build", fixture_ / "build"});
  ASSERT_FALSE(HasFailure());
  fixture_.program_path = fixture_ / "moved prefix/bin/hashring";
  fixture_.module_directory = fixture_ / "build";
  run_two_hosts_with_fnv();

  // The child prints the executable of its monitor, which must be the relocated supervisor.
  const auto host = fixture_.start_host({"--keys", "0..0", "--work", "exec", "--", "sh", "-c",
                                         "readlink /proc/$PPID/exe; exec sleep 200"});
  EXPECT_TRUE(wait_for_stdout(*host, "/moved prefix/"));
  expect_clean_stop(*host);
}

}  // namespace
}  // namespace hashring::test
