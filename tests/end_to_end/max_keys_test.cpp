// Two real processes with `--max-keys=50` must together serve all of 100 keys.

#include <csignal>
#include <set>
#include <sstream>

#include "test_support/process.h"
#include "test_support/store_parameterized_test.h"
#include "test_support/wait.h"

namespace hashring::test {
namespace {

/// Returns the keys that `process`, which runs with `--work events`, currently owns.
std::set<std::string> read_owned_keys(const Process& process) {
  constexpr std::string_view key_prefix = R"("key":")";
  std::set<std::string> keys;
  std::istringstream lines(process.read_stdout());
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    const std::size_t start = line.find(key_prefix) + key_prefix.size();
    const std::string key = line.substr(start, line.find('"', start) - start);
    if (line.contains(R"("acquired")")) {
      keys.insert(key);
    } else {
      keys.erase(key);
    }
  }
  return keys;
}

/// Waits until each process owns 50 keys, and they own 100 distinct keys together.
testing::AssertionResult wait_for_even_split(const Process& first, const Process& second) {
  const auto count_keys = [&] {
    const std::set<std::string> first_keys = read_owned_keys(first);
    const std::set<std::string> second_keys = read_owned_keys(second);
    std::set<std::string> distinct_keys = first_keys;
    distinct_keys.insert_range(second_keys);
    return std::vector{first_keys.size(), second_keys.size(), distinct_keys.size()};
  };
  return wait_until(count_keys, testing::ElementsAre(50, 50, 100))
         << '\n'
         << first.read_stderr() << second.read_stderr();
}

class MaxKeysTest : public StoreParameterizedTest {
 protected:
  ProcessOptions make_node_options(const std::string& weight = "1") const {
    return {{hashring_command, "run", "--store", get_store_url(), "--keys=0..99", "--max-keys=50",
             "--work=events", "--recovery-wait=0s", "--weight", weight, "--lock-folder",
             temp_directory_ / "locks"}};
  }
};

TEST_P(MaxKeysTest, TwoNodesServeAllKeysAfterSimultaneousStart) {
  const Process first(make_node_options());
  const Process second(make_node_options());
  EXPECT_TRUE(wait_for_even_split(first, second));
}

// The weights alone would assign 25 and 75 keys, so only `--max-keys` can cause an even split.
TEST_P(MaxKeysTest, TwoNodesWithUnequalWeightsServeAllKeysInEitherStartOrder) {
  Process low_weight_node(make_node_options("1"));
  ASSERT_TRUE(wait_until([&] { return read_owned_keys(low_weight_node).size(); }, 50))
      << low_weight_node.read_stderr();
  const Process high_weight_node(make_node_options("3"));
  ASSERT_TRUE(wait_for_even_split(low_weight_node, high_weight_node));

  low_weight_node.send_signal(SIGTERM);
  ASSERT_EQ(low_weight_node.wait_for_exit(), 0);
  const Process restarted_node(make_node_options("1"));
  EXPECT_TRUE(wait_for_even_split(restarted_node, high_weight_node));
}

HASHRING_TEST_ON_EACH_STORE(MaxKeysTest);

}  // namespace
}  // namespace hashring::test
