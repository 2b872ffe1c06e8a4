#include <fmt/format.h>

#include <filesystem>
#include <sstream>

#include "host_fixture.h"

namespace hashring::test {
namespace {

/// Returns the field of /proc/PID/stat at `index` after the command name: 0 is the state, and 1 is
/// the parent's pid. Returns an empty string if the process does not exist.
std::string read_stat_field(pid_t pid, int index) {
  const std::string stat = read_file(fmt::format("/proc/{}/stat", pid));
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string field;
  for (int i = 0; i <= index; ++i) {
    fields >> field;
  }
  return field;
}

bool is_alive(pid_t pid) {
  const std::string state = read_stat_field(pid, 0);
  return !state.empty() && state != "Z" && state != "X";
}

pid_t get_parent_pid(pid_t pid) { return std::stoi(read_stat_field(pid, 1)); }

/// Returns 0 if the process has no child.
pid_t find_first_child_pid(pid_t pid) {
  std::string child_pids;
  std::error_code ignored_error;
  for (const auto& task :
       std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid), ignored_error)) {
    child_pids += read_file(task.path() / "children");
  }
  return child_pids.empty() ? 0 : std::stoi(child_pids);
}

// Starts a grandchild, and a daemon in a new session. All three processes ignore SIGTERM. Appends
// their pids as one line to the file `trees`, and any pid of an earlier tree that is still running
// to the file `overlaps`. Under the `pipe` plugin, the script also acknowledges releases.
constexpr const char* process_tree_script = R"sh(
  trap '' TERM
  for pid in $(cat trees 2>/dev/null); do
    grep -qs '^State:.[RSD]' /proc/$pid/status && echo $pid >> overlaps
  done
  sleep 200 & grandchild=$!
  daemon=$(setsid sleep 200 >/dev/null & echo $!)
  echo $$ $grandchild $daemon >> trees
  if [ -z "$HASHRING_KEY" ]; then sed -nu 's/.*"ack":"\(.*\)"}/\1/p'; else wait; fi
)sh";

/// The pids of one run of `process_tree_script`.
struct TreePids {
  pid_t child = 0;
  pid_t grandchild = 0;
  pid_t daemon = 0;

  bool has_exited() const { return !is_alive(child) && !is_alive(grandchild) && !is_alive(daemon); }
  pid_t get_monitor_pid() const { return get_parent_pid(child); }
  pid_t get_supervisor_pid() const { return get_parent_pid(get_monitor_pid()); }
};

/// The parameter is the name of a work plugin that uses the supervisor.
class SupervisorTest : public testing::TestWithParam<const char*> {
 protected:
  /// Starts a host, as the leader of a new process group, that runs `process_tree_script`.
  std::unique_ptr<Process> start_host(const char* lease = "60s") {
    ProcessOptions options = fixture_.make_process_options(
        {"--keys", "0..0", "--lease", lease, "--work", GetParam(), "--set", "work.grace=100ms",
         "--", "sh", "-c", process_tree_script});
    options.command.insert(options.command.begin(), "setsid");
    return std::make_unique<Process>(options);
  }

  std::size_t count_started_trees() const {
    return count_occurrences(read_file(fixture_ / "trees"), "\n");
  }

  /// Waits for the tree with this zero-based `index`, and returns its pids. Throws on a timeout.
  TreePids wait_for_tree(std::size_t index) const {
    if (const auto result = wait_until([&] { return count_started_trees(); }, testing::Gt(index));
        !result) {
      throw std::runtime_error(
          fmt::format("process tree {} did not start: {}", index, result.message()));
    }
    std::istringstream lines(read_file(fixture_ / "trees"));
    TreePids pids;
    for (std::size_t i = 0; i <= index; ++i) {
      lines >> pids.child >> pids.grandchild >> pids.daemon;
    }
    return pids;
  }

  void TearDown() override { EXPECT_EQ(read_file(fixture_ / "overlaps"), ""); }

  HostFixture fixture_;
};

TEST_P(SupervisorTest, LeavesNoProcessAfterCleanStop) {
  const auto host = start_host();
  const TreePids tree = wait_for_tree(0);
  const pid_t supervisor_pid = tree.get_supervisor_pid();
  expect_clean_stop(*host);
  EXPECT_TRUE(tree.has_exited());
  EXPECT_FALSE(is_alive(supervisor_pid));
}

TEST_P(SupervisorTest, KillsProcessTreeWhenHostProcessGroupIsKilled) {
  const auto host = start_host();
  const TreePids first_tree = wait_for_tree(0);
  ::kill(-host->get_pid(), SIGKILL);
  const auto second_host = start_host();
  wait_for_tree(1);
  EXPECT_TRUE(first_tree.has_exited());
}

TEST_P(SupervisorTest, HoldsCrashLockUntilProcessTreeExits) {
  const auto host = start_host();
  const pid_t supervisor_pid = wait_for_tree(0).get_supervisor_pid();
  ::kill(supervisor_pid, SIGSTOP);
  host->send_signal(SIGKILL);
  const auto second_host = start_host();
  EXPECT_TRUE(remains_true_for(400ms, [&] { return count_started_trees(); }, 1U));
  ::kill(supervisor_pid, SIGCONT);
  wait_for_tree(1);
}

TEST_P(SupervisorTest, KillsProcessTreeAtDeadlineOfSuspendedHostAndRestartsItOnResume) {
  const auto host = start_host("2s");
  const TreePids first_tree = wait_for_tree(0);
  ::kill(-host->get_pid(), SIGSTOP);
  const auto second_host = start_host("2s");
  wait_for_tree(1);
  EXPECT_TRUE(first_tree.has_exited());
  expect_clean_stop(*second_host);
  host->send_signal(SIGCONT);
  wait_for_tree(2);
  expect_clean_stop(*host);
}

TEST_P(SupervisorTest, RestartsProcessTreeWhenAnyAncestorIsKilled) {
  const auto host = start_host();
  ::kill(wait_for_tree(0).child, SIGKILL);
  ::kill(wait_for_tree(1).get_monitor_pid(), SIGKILL);
  ::kill(wait_for_tree(2).get_supervisor_pid(), SIGKILL);
  wait_for_tree(3);
  expect_clean_stop(*host);
  EXPECT_THAT(host->read_stderr(), HasSubstr("its process was killed by signal 9; retrying in"));
}

TEST_P(SupervisorTest, KillsChildProcessGroupWhenAllAncestorsAreKilledTogether) {
  const auto host = start_host();
  const TreePids tree = wait_for_tree(0);
  const std::array ancestor_pids{host->get_pid(), tree.get_supervisor_pid(),
                                 tree.get_monitor_pid()};
  // SIGSTOP comes first, so that no ancestor can react to the exit of another.
  for (const int signal_number : {SIGSTOP, SIGKILL}) {
    for (const pid_t pid : ancestor_pids) {
      ::kill(pid, signal_number);
    }
  }
  EXPECT_TRUE(wait_until([&] { return is_alive(tree.child); }, false));
  EXPECT_TRUE(wait_until([&] { return is_alive(tree.grandchild); }, false));
  if (is_alive(tree.daemon)) {
    ::kill(tree.daemon, SIGKILL);
  }
}

TEST_P(SupervisorTest, ChildInheritsNoPasswordSignalMaskOrDescriptor) {
  ProcessOptions options =
      fixture_.make_process_options({"--keys", "0..0", "--work", GetParam(), "--", "sleep", "200"});
  options.environment = {"HASHRING_STORE=redis://:hunter2@127.0.0.1", "OTHER=inherited"};
  const Process host(options);
  const auto get_child_proc_path = [&](const char* file_name) {
    const pid_t monitor_pid = find_first_child_pid(find_first_child_pid(host.get_pid()));
    return fmt::format("/proc/{}/{}", find_first_child_pid(monitor_pid), file_name);
  };
  const auto read_child_environment = [&] { return read_file(get_child_proc_path("environ")); };
  const auto count_child_descriptors = [&] {
    return std::distance(std::filesystem::directory_iterator(get_child_proc_path("fd")), {});
  };
  ASSERT_TRUE(wait_until([&] { return read_file(get_child_proc_path("comm")); }, "sleep\n"));
  ASSERT_TRUE(wait_until(read_child_environment, HasSubstr("OTHER=inherited")));
  EXPECT_THAT(read_child_environment(), testing::Not(HasSubstr("hunter2")));
  // The C library reserves signals 32 and 33, so they may be ignored.
  EXPECT_THAT(read_file(get_child_proc_path("status")),
              testing::ContainsRegex("SigBlk:\t0{16}\nSigIgn:\t0{7}[01][08]0{7}\n"));
  EXPECT_TRUE(wait_until(count_child_descriptors, 3));
}

INSTANTIATE_TEST_SUITE_P(Plugins, SupervisorTest, testing::Values("exec", "pipe"),
                         [](const auto& test) { return std::string(test.param); });

}  // namespace
}  // namespace hashring::test
