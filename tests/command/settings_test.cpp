// Tests how the program reads settings from flags, the environment and the configuration file.

#include <hashring/cpus.h>

#include <csignal>

#include "client/json_query.h"
#include "command_fleet.h"

namespace hashring::test {
namespace {

/// The output of `hashring point hello` with each hasher.
constexpr const char* xxhash_output = "4211111929\n";
constexpr const char* crc32_output = "907060870\n";

class CommandSettingsTest : public testing::Test {
 protected:
  std::string write_config_file(std::string_view toml) const {
    return directory_.write_file("ring.toml", toml);
  }
  /// Runs `hashring run` with a valid store and key source, followed by `flags`.
  ProcessResult run_with_flags(const StringList& flags, const ProcessOptions& options = {}) const {
    return run_hashring(StringList{"run", "--store", store_url_, "--keys", "0..9"} + flags,
                        options);
  }
  ProcessResult run_with_config(std::string_view toml) const {
    return run_with_flags({"--config", write_config_file(toml)});
  }

  TempDirectory directory_;
  std::string store_url_ = "local:" + directory_ / "store";
};

TEST_F(CommandSettingsTest, FlagsOverrideEnvironmentWhichOverridesFile) {
  const std::string config_path = write_config_file("hasher = 'crc32'\nlease = '5s'\n");
  const StringList arguments{"point", "hello", "--config", config_path};
  const ProcessOptions xxhash_environment{.environment = {"HASHRING_HASHER=xxhash"}};
  EXPECT_EQ(run_hashring(arguments).stdout_text, crc32_output);
  EXPECT_EQ(run_hashring(arguments, xxhash_environment).stdout_text, xxhash_output);
  EXPECT_EQ(run_hashring(arguments + StringList{"--hasher=crc32"}, xxhash_environment).stdout_text,
            crc32_output);
  EXPECT_EQ(run_hashring(arguments, {.environment = {"HASHRING_HASHER="}}).stdout_text,
            crc32_output);
  EXPECT_EQ(run_hashring({"point", "hello"}, {.environment = {"HASHRING_CONFIG=" + config_path}})
                .stdout_text,
            crc32_output);
}

TEST_F(CommandSettingsTest, AcceptsFileWithByteOrderMarkAndCrlf) {
  const std::string config_path =
      write_config_file("\xEF\xBB\xBF# Comment\r\nhasher = \"crc32\"\r\n");
  EXPECT_EQ(run_hashring({"point", "hello", "--config", config_path}).stdout_text, crc32_output);
}

TEST_F(CommandSettingsTest, ReportsPathAndLineOfConfigFileErrors) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\nleese = '5s'", "ring.toml:2: unknown setting \"leese\""},
      {"max_keys = 5", "did you mean max-keys?"},
      {"\n\nlease = 5", "ring.toml:3: lease must be from 1s to 60s, with its unit, not \"5\""},
      {"ring = ['a']", "ring.toml:1: \"ring\" must be a string"},
      {"command = 'sleep 5'", "ring.toml:1: command must be a list"},
      {"[work]\nx = 1", "ring.toml:1: module settings must be in [settings.work]"},
      {"[settings.work]\ncolour = 1", "ring.toml:2: unknown setting \"colour\""},
      {"ring = 'a'\nlease = 5s", "ring.toml:2: not valid TOML"},
  };
  for (const auto& [toml, expected_message] : cases) {
    EXPECT_THAT(expect_error_line(run_with_config(toml)), HasSubstr(expected_message));
  }
}

TEST_F(CommandSettingsTest, RejectsUnreadableOrOversizedConfigFile) {
  EXPECT_THAT(expect_error_line(run_with_flags({"--config", directory_ / "missing"})),
              HasSubstr("No such file"));
  EXPECT_THAT(expect_error_line(run_with_flags({"--config", directory_.get_path()})),
              HasSubstr("Is a directory"));
  EXPECT_THAT(expect_error_line(run_with_config(std::string(2'000'000, '\n'))),
              HasSubstr("exceeds 1 MiB"));
}

TEST_F(CommandSettingsTest, RejectsInvalidValuesWithoutCreatingRing) {
  const std::vector<std::pair<StringList, std::string>> cases{
      {{"--lease", "61s"}, "--lease: lease must be from 1s to 60s"},
      {{"--weight", "-1"}, "from 0 to 1000, or cpu"},
      {{"--weight", "nan"}, "from 0 to 1000, or cpu"},
      {{"--max-keys", "1e3"}, "an integer"},
      {{"--ring", ""}, "ring must be"},
      {{"--http", "70000"}, "PORT or HOST:PORT"},
      {{"--log-level", "loud"}, "one of debug, info, warning, error"},
      {{"--replicas", "16"}, "replicas requires --weighting random"},
      {{"--weighting", "random", "--replicas", "0"}, "--replicas: replicas must be"},
      {{"--hasher", "xxh3"}, "unknown hasher \"xxh3\" (found: crc32, xxhash)"},
      {{"--work", directory_.write_file("text.so", "text")}, "is not a hashring module"},
      {{"--module-path", directory_ / "missing"}, "does not exist"},
      {{"--set", "colour=red"}, "KIND.NAME=VALUE"},
      {{"--set", "work.colour=red"}, "--set: unknown setting \"colour\""},
  };
  for (const auto& [flags, expected_message] : cases) {
    EXPECT_THAT(expect_error_line(run_with_flags(flags)), HasSubstr(expected_message));
  }
  EXPECT_THAT(expect_error_line(run_with_flags({}, {.environment = {"HASHRING_MAX_KEYS=many"}})),
              HasSubstr("HASHRING_MAX_KEYS: max-keys must be"));
  EXPECT_EQ(RingView({.store = store_url_}).read().revision, 0);
}

TEST_F(CommandSettingsTest, RedactsPasswordsInErrorMessages) {
  const std::string url = "redis://user:hunter2@127.0.0.1:" + std::to_string(reserve_free_port());
  for (const StringList& flags : std::vector<StringList>{{"--stor", url},
                                                         {"--stor=" + url},
                                                         {url},
                                                         {"hunter2@host"},
                                                         {"password=hunter2"},
                                                         {"--password", "hunter2"},
                                                         {"-ahunter2"},
                                                         {"--lease", url},
                                                         {"--config", url},
                                                         {"--set", url},
                                                         {"--store", "x" + url},
                                                         {"--store", "user:hunter2@host"},
                                                         {"--store", "redis://:hunter2/x@"}}) {
    EXPECT_THAT(expect_error_line(run_with_flags(flags)), Not(HasSubstr("hunter2")))
        << flags.front();
  }
  for (const std::string& toml :
       StringList{"stor = '" + url + "'", "store = " + url, "store = \"" + url,
                  "password = 'hunter2'", "password = truehunter2", url}) {
    EXPECT_THAT(expect_error_line(run_with_config(toml)), Not(HasSubstr("hunter"))) << toml;
  }
  EXPECT_THAT(expect_error_line(run_with_config("password = 99887766554433221100")),
              Not(HasSubstr("998877")));
  EXPECT_THAT(expect_error_line(run_hashring({url})), Not(HasSubstr("hunter2")));
}

TEST_F(CommandSettingsTest, WorkerDoesNotInheritPasswordInEnvironment) {
  const RedisServer redis({"--requirepass", "hunter2"});
  const std::string dump_path = directory_ / "environment";
  Process node({.command = {hashring_command, "run", "--keys", "1..1", "--work", "exec",
                            "--recovery-wait", "0s", "--", "sh", "-c",
                            R"(env > "$0.new" && mv "$0.new" "$0" && exec sleep 60)", dump_path},
                .environment = {"HASHRING_STORE=redis://:hunter2@127.0.0.1:" +
                                std::to_string(redis.get_port())}});
  ASSERT_TRUE(wait_until([&] { return read_file(dump_path); }, Not(testing::IsEmpty())))
      << node.read_stderr();
  node.send_signal(SIGTERM);
  EXPECT_EQ(node.wait_for_exit(), 0);
  EXPECT_THAT(read_file(dump_path) + node.read_stderr(), Not(HasSubstr("hunter2")));
}

TEST_F(CommandSettingsTest, CheckSkipsStoreAndWarnsAboutUnknownVariable) {
  const ProcessResult result = run_with_flags(
      {"--check", "--store", "redis://127.0.0.1:" + std::to_string(reserve_free_port())},
      {.environment = {"HASHRING_LEESE=5s"}});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(result.stderr_text, HasSubstr("\"HASHRING_LEESE\" matches no setting"));
}

TEST_F(CommandSettingsTest, ReportsErrorInSelectedLogFormat) {
  const std::string line =
      expect_error_line(run_with_flags({"--log-format", "json", "--lease", "0s"}));
  EXPECT_EQ(query_json(line, "level"), "error");
}

TEST_F(CommandSettingsTest, PassesSettingsToNode) {
  const std::string config_path = write_config_file(
      "weight = 2.0\nmax-keys = 7\nweighting = 'random'\n[settings.weighting]\nreplicas = 5\n");
  CommandFleet fleet;
  fleet.join_node("a", {"--config", config_path});
  EXPECT_EQ(fleet.read_node_report("a").limit, 7);
  EXPECT_EQ(fleet.read_node_report("a").replicas, 10);
  fleet.join_node("b", {"--weight", "cpu"});
  EXPECT_DOUBLE_EQ(fleet.read_node_report("b").weight, usable_cpus());
}

}  // namespace
}  // namespace hashring::test
