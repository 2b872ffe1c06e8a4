// Tests the program in apps/example.

#include <csignal>

#include "command_fleet.h"

namespace hashring::test {
namespace {

TEST(ExampleProgramTest, SplitsItemsAndHandsThemOverOnSigint) {
  const CommandFleet fleet;
  const ProcessOptions options{
      .command = {HASHRING_BUILD_DIR "/bin/hashring-example", fleet.get_store_url()}};
  Process first_node(options);
  ASSERT_TRUE(wait_for_stdout(first_node, "processed 100 items")) << first_node.read_stderr();
  const Process second_node(options);
  EXPECT_TRUE(wait_for_stdout(second_node, "processed [1-9][0-9] items"));
  first_node.send_signal(SIGINT);
  EXPECT_EQ(first_node.wait_for_exit(), 0);
  EXPECT_TRUE(wait_for_stdout(second_node, "processed 100 items"));
}

}  // namespace
}  // namespace hashring::test
