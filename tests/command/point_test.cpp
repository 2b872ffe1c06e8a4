#include <fmt/format.h>
#include <hashring/hasher.h>
#include <hashring/module.h>

#include "command_runner.h"

namespace hashring::test {
namespace {

/// Runs the shell `script` with `hashring` as $0, and `key_count` keys on stdin.
ProcessResult run_script_with_keys(const std::string& script, int key_count) {
  return run_process(
      {.command = {"sh", "-c", script, hashring_command}, .input = make_key_lines(key_count)});
}

TEST(PointCommandTest, AcceptsAnyKeyAsArgument) {
  EXPECT_EQ(run_hashring({"point", "hello"}).stdout_text, "4211111929\n");
  EXPECT_EQ(run_hashring({"point", "--hasher", "crc32", "hello", ""}).stdout_text,
            "907060870\n0\n");
  const StringList keys{"-5", "[a,b]", "run", "++", "--json"};
  EXPECT_EQ(run_hashring({"point", "-5", "[a,b]", "run", "++", "--", "--json"}).stdout_text,
            run_hashring({"point"}, {.input = fmt::to_string(fmt::join(keys, "\n"))}).stdout_text);
}

TEST(PointCommandTest, ParsesStdinAsKeyFile) {
  const std::string input =
      "\xEF\xBB\xBF"
      "a\r\n\r\n  b c\xC2\xA0\rd\t2.5\r\ne";
  const std::string expected = run_hashring({"point", "a", "b c", "d", "e"}).stdout_text;
  EXPECT_EQ(run_hashring({"point"}, {.input = input}).stdout_text, expected);
  EXPECT_EQ(run_hashring({"point"}).stdout_text, "");
}

TEST(PointCommandTest, HandlesKeysThatSpanReadBoundaries) {
  const auto hasher = Modules().load<Hasher>("xxhash");
  const std::string input = make_key_lines(60'000);
  std::string expected;
  for (const std::string& key : split_lines(input)) {
    expected += std::to_string(hasher->ring_point(key)) + "\n";
  }
  // On failure, EXPECT_EQ would compute a diff of 60,000 lines.
  EXPECT_TRUE(run_hashring({"point"}, {.input = input}).stdout_text == expected);
}

TEST(PointCommandTest, RejectsUtf16AndOversizedLines) {
  const std::string utf16_input{'\xFF', '\xFE', 'a', '\0', '\n', '\0'};
  EXPECT_THAT(expect_error_line(run_hashring({"point"}, {.input = utf16_input})),
              HasSubstr("UTF-8"));
  EXPECT_THAT(expect_error_line(run_hashring({"point"}, {.input = std::string(200'000, 'x')})),
              HasSubstr("exceeds 128 KiB"));
}

TEST(PointCommandTest, ReportsFullDisk) {
  EXPECT_THAT(
      expect_error_line(run_script_with_keys(R"("$0" point >/dev/full)", 60'000), exit_failure),
      HasSubstr("No space left"));
}

TEST(PointCommandTest, FailsWithoutMessageOrSigpipeWhenPipeIsClosed) {
  // The output exceeds the pipe's capacity of 1 MiB, so a write is certain to follow the close.
  const ProcessResult result =
      run_script_with_keys(R"({ "$0" point; echo "exit code $?" >&2; } | head -1)", 200'000);
  EXPECT_EQ(result.stderr_text, "exit code 1\n");
}

}  // namespace
}  // namespace hashring::test
