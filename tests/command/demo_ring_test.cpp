// Compares `print` and `owner` with the example ring in the redis-hashring manual.

#include <fmt/format.h>

#include <set>

#include "client/json_query.h"
#include "command_fleet.h"

namespace hashring::test {
namespace {

using testing::MatchesRegex;

/// Removes the spaces at the start of each line, and replaces every other run of spaces with one.
std::string collapse_spaces(const std::string& text) {
  std::string result;
  for (const char c : text) {
    const bool follows_whitespace = result.empty() || result.back() == ' ' || result.back() == '\n';
    if (c != ' ' || !follows_whitespace) {
      result += c;
    }
  }
  return result;
}

class DemoRingTest : public testing::Test {
 protected:
  DemoRingTest() {
    replica_rows_.erase(replica_rows_.begin());  // The first line is a comment.
    StringList replicas;
    for (const std::string& row : replica_rows_) {
      replicas.push_back(row.substr(0, row.find(' ')) + ":" + row.substr(row.rfind(' ') + 1));
    }
    add_legacy_replicas(redis_, replicas);
  }

  RedisServer redis_;
  CommandFleet fleet_{redis_.get_url()};
  StringList replica_rows_ =
      split_lines(read_file(HASHRING_SOURCE_DIR "/tests/command/demo_ring.txt"));
};

TEST_F(DemoRingTest, PrintMatchesTablesInManual) {
  const StringList lines = split_lines(collapse_spaces(fleet_.run_subcommand("print").stdout_text));
  ASSERT_EQ(lines.size(), 39);
  EXPECT_EQ(lines[0], "Hash ring \"ring\" replicas:");
  EXPECT_EQ(lines[1], "Start Range Delay Node");
  for (std::size_t i = 0; i < replica_rows_.size(); ++i) {
    std::string row = replica_rows_[i];
    EXPECT_THAT(lines[i + 2], MatchesRegex(row.insert(row.rfind(' '), " [0-9]+s")));
  }
  EXPECT_EQ(lines[35], "Hash ring \"ring\" nodes:");
  EXPECT_EQ(lines[36], "Range Replicas Delay Hostname PID");
  EXPECT_THAT(lines[37], MatchesRegex("47.42% 16 [0-9]+s mbp.local 80721"));
  EXPECT_THAT(lines[38], MatchesRegex("52.58% 16 [0-9]+s mbp.local 80808"));

  const std::string json = fleet_.run_subcommand("print", {"--json"}).stdout_text;
  EXPECT_EQ(query_json(json, "hasher"), "null");
  EXPECT_EQ(query_json(json, "nodes[1].id"), "mbp.local:80808");
  EXPECT_EQ(query_json(json, "nodes[1].legacy"), "true");
  EXPECT_NEAR(std::stod(query_json(json, "nodes[1].share")), 0.5258, 0.00005);
  EXPECT_EQ(query_json(json, "replicas[31].start"), "4175523935");
  EXPECT_EQ(redis_.run_cli({"KEYS", "*"}), "ring");
}

TEST_F(DemoRingTest, OwnerMatchesKeysInManual) {
  const std::set<int> first_node_keys{1,  5,  8,  9,  10, 14, 17, 20, 21, 24, 25, 28, 30,
                                      32, 33, 34, 36, 38, 41, 42, 45, 46, 49, 50, 52, 54,
                                      56, 58, 59, 60, 61, 62, 65, 66, 68, 69, 71, 74, 75,
                                      78, 79, 81, 82, 85, 86, 87, 88, 89, 92, 93, 96};
  std::string expected;
  for (int key = 0; key < 100; ++key) {
    expected +=
        fmt::format("{}\tmbp.local:{}\n", key, first_node_keys.contains(key) ? 80721 : 80808);
  }
  const StringList arguments{"owner", "--store", redis_.get_url(), "--hasher", "crc32"};
  EXPECT_EQ(run_hashring(arguments + split_lines(make_key_lines(100))).stdout_text, expected);
  EXPECT_EQ(run_hashring(arguments, {.input = make_key_lines(100)}).stdout_text, expected);
  EXPECT_THAT(expect_error_line(fleet_.run_subcommand("owner", {"1"})),
              HasSubstr("specify the hasher"));
}

}  // namespace
}  // namespace hashring::test
