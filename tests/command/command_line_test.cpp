#include "command_runner.h"

namespace hashring::test {
namespace {

TEST(CommandLineTest, PrintsHelpAndVersion) {
  EXPECT_THAT(run_hashring({"--version"}).stdout_text,
              ContainsRegex("^hashring [0-9]+\\.[0-9]+\\.[0-9]+\n$"));
  const ProcessResult help = run_hashring({"--help"});
  EXPECT_EQ(help.exit_code, 0);
  for (const std::string subcommand :
       {"init", "run", "print", "owner", "point", "watch", "weight", "drain", "modules"}) {
    EXPECT_THAT(help.stdout_text, HasSubstr("\n  " + subcommand + " "));
    EXPECT_THAT(run_hashring({subcommand, "--help"}).stdout_text,
                HasSubstr("Usage: hashring " + subcommand));
  }
}

TEST(CommandLineTest, RejectsInvalidArguments) {
  const std::vector<std::pair<StringList, std::string>> cases{
      {{}, "the first argument must be a subcommand"},
      {{"prnt"}, "unknown subcommand \"prnt\" (one of init, run, print"},
      {{"print"}, "--store is not set"},
      {{"print", "--store"}, "--store"},
      {{"print", "--store", "--json"}, "requires a value"},
      {{"run", "--store", "local"}, "--keys is not set"},
      {{"point", "--lease", "5s"}, "unknown flag \"--lease\""},
      {{"modules", "all"}, "unexpected argument \"all\""},
      {{"weight", "a"}, "an argument is missing"},
  };
  for (const auto& [arguments, expected_message] : cases) {
    EXPECT_THAT(expect_error_line(run_hashring(arguments)), HasSubstr(expected_message));
  }
}

TEST(CommandLineTest, ListsModules) {
  const ProcessResult result = run_hashring({"modules"});
  EXPECT_EQ(result.exit_code, 0);
  for (const char* row_regex : {"hasher +crc32", "keys +range", "store +local", "store +redis",
                                "weighting +balanced", "work +log"}) {
    EXPECT_THAT(result.stdout_text, ContainsRegex(row_regex));
  }
}

}  // namespace
}  // namespace hashring::test
