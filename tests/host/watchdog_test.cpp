#include "host/watchdog.h"

#include "host_fixture.h"
#include "test_support/redis_server.h"

namespace hashring::test {
namespace {

void expect_exit_with_error(Process& host, const std::string& expected_error) {
  EXPECT_EQ(host.wait_for_exit(), 1);
  EXPECT_THAT(host.read_stderr(), HasSubstr(expected_error));
}

TEST(WatchdogTest, ExitsWhenPluginFailsToStopKey) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"keep-release", R"(within the release timeout (200ms): the key "7" is still stopping)"},
      {"throw-in-release", "failed to stop its work: injected failure"},
      {"block-in-release",
       "within the release timeout (200ms): a plugin callback has not returned"}};
  for (const auto& [fault, expected_error] : cases) {
    const HostFixture fixture;
    const auto host = fixture.start_host(
        {"--keys", "7..7", "--work", "faulty:" + fault, "--release-timeout", "200ms"});
    ASSERT_TRUE(wait_for_stdout(*host, "acquired"));
    host->send_signal(SIGTERM);
    expect_exit_with_error(*host, expected_error);
  }
}

TEST(WatchdogTest, ExitsWhenKeyRemovedFromListDoesNotStop) {
  const HostFixture fixture;
  const auto host =
      fixture.start_host({"--keys", "file:" + fixture.write_file("keys", "a\n"), "--work",
                          "faulty:keep-release", "--release-timeout", "200ms"});
  ASSERT_TRUE(wait_for_stdout(*host, "acquired"));
  fixture.write_file("keys", "bb\n");
  expect_exit_with_error(*host, R"(the key "a" is still stopping)");
}

TEST(WatchdogTest, ExitsWhenKeyDoesNotStopBeforeLeaseEnds) {
  RedisServer redis;
  HostFixture fixture;
  fixture.store_url = redis.get_url();
  const auto start_faulty_host = [&](const std::string& ring, const std::string& fault) {
    auto host = fixture.start_host({"--ring", ring, "--keys", "0..0", "--work", "faulty:" + fault,
                                    "--lease", "3s", "--release-timeout", "10m"});
    EXPECT_TRUE(wait_for_stdout(*host, "acquired"));
    return host;
  };
  // Each ring is named for the state of its key when the lease expires.
  const std::array hosts{start_faulty_host("running", "keep-release"),
                         start_faulty_host("starting", "block-in-acquire"),
                         start_faulty_host("stopping", "keep-release")};
  hosts[2]->send_signal(SIGTERM);
  ASSERT_TRUE(wait_for_stdout(*hosts[2], "released"));
  redis.get_process().send_signal(SIGSTOP);
  for (const auto& host : hosts) {
    EXPECT_EQ(host->wait_for_exit(), 1);
  }
  // A host has only lease / 96 to log the error. That may be too short on a loaded machine, so the
  // test requires the message from only one host.
  EXPECT_THAT(hosts[0]->read_stderr() + hosts[1]->read_stderr() + hosts[2]->read_stderr(),
              HasSubstr("did not stop its work before the end of the lease"));
}

TEST(WatchdogTest, DoesNotExitWhenHostResumesAfterLeaseExpired) {
  const HostFixture fixture;
  const auto host = fixture.start_host({"--keys", "0..9", "--work", "events", "--lease", "2s"});
  ASSERT_TRUE(wait_for_stdout(*host, "acquired", 10));
  host->send_signal(SIGSTOP);
  std::this_thread::sleep_for(2200ms);
  host->send_signal(SIGCONT);
  EXPECT_TRUE(wait_for_stdout(*host, "acquired", 20));
  EXPECT_EQ(count_occurrences(host->read_stdout(), "lost"), 10U);
  expect_clean_stop(*host);
}

/// Holds a guard from `watch_method`, and renews the lease 10 ms after the ownership deadline.
/// Exits with status 0, unless the watchdog exits first.
void simulate_late_renewal(ReleaseGuard (Watchdog::*watch_method)()) {
  Watchdog watchdog(1h, Logger(stderr_log()), [](Duration) { return "a release is pending"; });
  const LocalTime deadline = LocalClock::now() + 10ms;
  watchdog.on_renewal({deadline, deadline + 800ms});
  const ReleaseGuard guard = (watchdog.*watch_method)();
  std::this_thread::sleep_for(20ms);
  watchdog.on_renewal({deadline + 1h, deadline + 1h + 800ms});
  std::this_thread::sleep_for(watch_method == &Watchdog::watch_loss ? 30s : 1s);
  std::_Exit(0);
}

TEST(WatchdogDeathTest, LateRenewalClearsCutoffOfReleaseButNotOfLoss) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(simulate_late_renewal(&Watchdog::watch_release), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(simulate_late_renewal(&Watchdog::watch_loss), testing::ExitedWithCode(1),
              "end of the lease");
}

}  // namespace
}  // namespace hashring::test
