// Real processes under wall clock offsets and jumps, process pauses and system suspends.

#include <gmock/gmock.h>
#include <hashring/node.h>
#include <hashring/ring_view.h>
#include <sys/wait.h>

#include <csignal>

#include "shifted_clocks.h"
#include "test_support/fleet.h"
#include "test_support/store_parameterized_test.h"
#include "test_support/wait.h"

namespace hashring::test {
namespace {

using std::chrono::seconds;

constexpr const char* node_program = HASHRING_BUILD_DIR "/tests/end_to_end/self_suspending_node";

/// Makes `clocks` jump repeatedly, for longer than a lease, and expects no key to change owner.
void expect_no_handover_on_clock_jumps(Fleet& fleet, const std::string& store_url,
                                       const ShiftedClocks& clocks) {
  // All keys are also owned while a joining node has acquired only some of its ranges, so wait
  // until no range is waiting either. The events are checked before and after reading the store.
  RingView view({.store = store_url});
  const auto get_handover_state = [&] {
    return std::tuple{fleet.are_all_keys_owned(), view.read().waiting.size(),
                      fleet.are_all_keys_owned()};
  };
  ASSERT_TRUE(wait_until(get_handover_state, std::tuple{true, 0UZ, true}));
  const auto get_ownership_state = [&] {
    return std::pair{fleet.are_all_keys_owned(), fleet.count_acquisitions()};
  };
  const std::size_t acquisition_count = fleet.count_acquisitions();
  for (const seconds shift : {70s, -70s, 3600s, -3600s, 0s}) {
    clocks.set_shifts(shift);
    EXPECT_TRUE(remains_true_for(800ms, get_ownership_state, std::pair{true, acquisition_count}))
        << "at a shift of " << shift.count() << " s";
  }
}

class NodeClockTest : public StoreParameterizedTest {
 protected:
  std::vector<std::string> flags_{
      "--lease", "3s", "--weighting", "random", "--lock-folder", temp_directory_ / "locks"};
};

TEST_P(NodeClockTest, WallClockJumpsCauseNoHandover) {
  Fleet fleet(1000, {"--store", get_store_url(), "--recovery-wait", "0s"});
  const ShiftedClocks fixed_offset_clocks(1h);
  const ShiftedClocks jumping_clocks(-70s);
  for (const ShiftedClocks* clocks : {&fixed_offset_clocks, &jumping_clocks}) {
    fleet.add_node(flags_, clocks->get_environment());
    ASSERT_TRUE(wait_until([&] { return fleet.are_all_keys_owned(); }, true));
  }
  fleet.add_node(flags_);
  expect_no_handover_on_clock_jumps(fleet, get_store_url(), jumping_clocks);
}

TEST_P(NodeClockTest, FirstQueryReturnsFalseAfterPauseOrSuspendOfTwoLeases) {
  Node running_node(
      {.store = get_store_url(), .recovery_wait = 0s, .lock_folder = temp_directory_ / "locks"});
  running_node.start();
  const ShiftedClocks suspended_clocks;
  const std::vector<std::string> command{node_program, get_store_url(), temp_directory_ / "locks"};
  std::list<Process> processes;
  for (const auto& environment : {std::vector<std::string>(), suspended_clocks.get_environment()}) {
    const pid_t pid = processes.emplace_back(ProcessOptions{command, environment}).get_pid();
    int status = 0;
    ASSERT_EQ(::waitpid(pid, &status, WUNTRACED), pid);
    ASSERT_TRUE(WIFSTOPPED(status)) << processes.back().read_stderr();
  }
  const LocalTime stop_time = LocalClock::now();
  ASSERT_TRUE(wait_until([&] { return LocalClock::now() - stop_time; }, testing::Gt(4s)));
  ASSERT_TRUE(wait_until([&] { return running_node.node_count(); }, 1));
  // Simulate a system suspend for the second process: the monotonic clock does not advance in one.
  suspended_clocks.set_shifts({}, -std::chrono::ceil<seconds>(LocalClock::now() - stop_time));
  for (Process& process : processes) {
    process.send_signal(SIGCONT);
    EXPECT_EQ(process.wait_for_exit(), 0);
    EXPECT_EQ(process.read_stdout(), "contains 0, valid 0\nreacquired 1\n");
  }
}

HASHRING_TEST_ON_EACH_STORE(NodeClockTest);

TEST(RedisClockTest, ServerClockJumpsCauseNoHandover) {
  const ShiftedClocks clocks(-1h);
  RedisServer redis;
  redis.kill();
  redis.start(clocks.get_environment());
  const TempDirectory lock_directory;
  Fleet fleet(1000, {"--store", redis.get_url(), "--lease", "3s", "--weighting", "random",
                     "--lock-folder", lock_directory.get_path()});
  ASSERT_LT(std::stoll(redis.run_cli({"TIME"})), (get_wall_time() - 59min) / 1s);
  for (int i = 0; i < 3; ++i) {
    fleet.add_node();
  }
  expect_no_handover_on_clock_jumps(fleet, redis.get_url(), clocks);

  // After the jumps, leases must still expire and tokens must still increase.
  fleet.get_nodes().front().suspend();
  EXPECT_TRUE(wait_until([&] { return fleet.are_all_keys_owned(); }, true));
  fleet.get_nodes().front().kill();
  EXPECT_THAT(fleet.find_violations(), testing::IsEmpty());
}

}  // namespace
}  // namespace hashring::test
