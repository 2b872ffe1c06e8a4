#include <hashring/host.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <set>
#include <thread>

#include "host_fixture.h"
#include "util/signal_mask.h"

namespace hashring::test {
namespace {

struct ThreadStatus {
  std::string name;
  /// Bit n - 1 is set if the thread blocks signal n.
  std::uint64_t signal_mask = 0;
};

/// Returns the value of the field `field_name` in the content of a /proc status file.
std::string parse_status_field(std::string_view status, const std::string& field_name) {
  const std::string prefix = field_name + ":\t";
  status.remove_prefix(status.find(prefix) + prefix.size());
  return std::string(consume_until(status, '\n'));
}

/// Returns the status of each thread of this process, except those in `excluded_ids`.
std::vector<ThreadStatus> read_thread_statuses(const std::set<pid_t>& excluded_ids) {
  std::vector<ThreadStatus> threads;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    const std::string status = read_file(task.path() / "status");
    if (!status.empty() && !excluded_ids.contains(std::stoi(task.path().filename()))) {
      threads.push_back({parse_status_field(status, "Name"),
                         std::stoull(parse_status_field(status, "SigBlk"), nullptr, 16)});
    }
  }
  return threads;
}

std::vector<int> find_unblocked_asynchronous_signals(std::uint64_t signal_mask) {
  const std::set<int> exempt_signals{SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  std::vector<int> signals;
  for (int signal_number = 1; signal_number <= SIGRTMAX; ++signal_number) {
    const bool is_reserved_by_libc = signal_number > SIGSYS && signal_number < SIGRTMIN;
    const bool is_blocked = ((signal_mask >> (signal_number - 1)) & 1U) != 0;
    if (!is_blocked && !is_reserved_by_libc && !exempt_signals.contains(signal_number)) {
      signals.push_back(signal_number);
    }
  }
  return signals;
}

struct PluginCase {
  std::string plugin_name;
  Settings settings{};
  Strings command{};
  /// The threads that the plugin starts with these settings.
  Strings thread_names{};
};

std::vector<PluginCase> make_plugin_cases() {
  return {{.plugin_name = "log"},
          {.plugin_name = "events",
           .settings = {{"release-delay", "1ms"}},
           .thread_names = {"hashring-delay"}},
          {.plugin_name = "exec", .command = {"sleep", "200"}, .thread_names = {"hashring-child"}},
          {.plugin_name = "pipe",
           .command = {"sed", "-nu", R"sed(s/.*"ack":"\(.*\)"}/\1/p)sed"},
           .thread_names = {"hashring-child", "hashring-pipe"}}};
}

class HostSignalMaskTest : public testing::TestWithParam<PluginCase> {};

TEST_P(HostSignalMaskTest, AllThreadsBlockAsynchronousSignals) {
  // A thread inherits the mask of its creator, so a non-empty mask here could hide a failure.
  const SignalMaskGuard mask_guard;
  sigset_t empty_mask;
  ::sigemptyset(&empty_mask);
  ::pthread_sigmask(SIG_SETMASK, &empty_mask, nullptr);

  // The key source is a file, because the polling thread exits if the list cannot change.
  const HostFixture fixture;
  Host host({.node = {.store = fixture.store_url, .lock_folder = fixture / "locks"},
             .keys = "file:" + fixture.write_file("keys", "a\n"),
             .work = GetParam().plugin_name,
             .work_settings = GetParam().settings,
             .command = GetParam().command});
  std::atomic<pid_t> run_thread_id = 0;
  const std::jthread run_thread([&](const std::stop_token& stop) {
    run_thread_id = ::gettid();
    host.run(stop);
  });
  ASSERT_TRUE(wait_until([&] { return host.stats().keys_owned; }, 1U));

  const std::set<pid_t> test_thread_ids{::gettid(), run_thread_id};
  const auto read_thread_names = [&] {
    return read_thread_statuses(test_thread_ids) | std::views::transform(&ThreadStatus::name) |
           std::ranges::to<Strings>();
  };
  // A new thread has a full mask until it runs, so wait until each one has set its name.
  Strings expected_names{"hashring-keys", "hashring-log", "hashring-wdog", "hashring-work"};
  expected_names.append_range(GetParam().thread_names);
  EXPECT_TRUE(wait_until(read_thread_names, testing::IsSupersetOf(expected_names)));

  for (const ThreadStatus& thread : read_thread_statuses(test_thread_ids)) {
    EXPECT_THAT(find_unblocked_asynchronous_signals(thread.signal_mask), testing::IsEmpty())
        << "thread " << thread.name;
  }
}

INSTANTIATE_TEST_SUITE_P(Plugins, HostSignalMaskTest, testing::ValuesIn(make_plugin_cases()),
                         [](const auto& test) { return test.param.plugin_name; });

}  // namespace
}  // namespace hashring::test
