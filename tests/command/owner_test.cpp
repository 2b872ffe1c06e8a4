#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "command_fleet.h"

namespace hashring::test {
namespace {

/// Returns the number of keys that `hashring owner` assigns to `node`, and that `node` has
/// acquired.
int count_matching_keys(const CommandFleet& fleet, const Process& node,
                        std::string_view host_name) {
  const StringList lines =
      split_lines(fleet.run_subcommand("owner", split_lines(make_key_lines(100))).stdout_text);
  const std::string events = node.read_stdout();
  return static_cast<int>(std::ranges::count_if(lines, [&](const std::string& line) {
    const std::string key = line.substr(0, line.find('\t'));
    return line == fmt::format("{}\t{}:{}", key, host_name, node.get_pid()) &&
           events.contains("\"key\":" + quote(key));
  }));
}

TEST(OwnerCommandTest, IgnoresExpiredReplicasThatPrintMarks) {
  const RedisServer redis;
  const CommandFleet fleet(redis.get_url());
  add_legacy_replicas(redis, {"4000000000:old:1:00000000"}, 90s);
  EXPECT_THAT(expect_error_line(fleet.run_subcommand("owner", {"--hasher", "xxhash", "hello"}),
                                exit_failure),
              HasSubstr("no working node"));
  // The host name contains a terminal escape sequence, which both subcommands must escape.
  add_legacy_replicas(redis, {"5:new\x1B[2J:2:00000000"});
  EXPECT_EQ(fleet.run_subcommand("owner", {"--hasher", "xxhash", "hello"}).stdout_text,
            "hello\t\"new\\u001b[2J:2\"\n");
  const std::string tables = fleet.run_subcommand("print").stdout_text;
  EXPECT_THAT(tables, ContainsRegex("4000000000 +0.00% +[0-9]+s old:1:00000000 \\(expired\\)\n"));
  EXPECT_THAT(tables, ContainsRegex("\n +0.00% +1 +[0-9]+s old +1 \\(expired\\)\n"));
  EXPECT_THAT(tables, Not(HasSubstr("\x1B")));
}

TEST(OwnerCommandTest, UsesRecordedHasherAndMatchesKeysOfNodes) {
  CommandFleet fleet;
  const Process& node_a = fleet.join_node("a", {"--hasher", "crc32"});
  const Process& node_b = fleet.join_node("b", {"--hasher", "crc32"});
  // Returns the total number of owned keys, and each node's difference from `hashring owner`.
  const auto compare_key_counts = [&] {
    const int key_count_a = count_owned_keys(node_a);
    const int key_count_b = count_owned_keys(node_b);
    return std::tuple(key_count_a + key_count_b,
                      key_count_a - count_matching_keys(fleet, node_a, "a"),
                      key_count_b - count_matching_keys(fleet, node_b, "b"));
  };
  EXPECT_TRUE(wait_until(compare_key_counts, std::tuple(100, 0, 0)));
  EXPECT_THAT(expect_error_line(fleet.run_subcommand("owner", {"--hasher", "xxhash", "1"})),
              HasSubstr("uses the hasher \"crc32\", not \"xxhash\""));
}

}  // namespace
}  // namespace hashring::test
