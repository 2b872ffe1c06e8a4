// Tests passwords, store settings and address types.

#include <fmt/format.h>

#include "store_helpers.h"

namespace hashring::test {
namespace {

TEST(PasswordTest, AcceptsPasswordFromUrlOrFile) {
  const RedisServer server({"--requirepass", "s3 @/:%"});
  const TempDirectory directory;
  EXPECT_TRUE(can_join_and_leave(make_url_with_credentials(server, ":s3%20%40%2F%3A%25") + "/2"));
  for (const char* content : {"s3 @/:%", "s3 @/:%\n", "\xEF\xBB\xBFs3 @/:%\r\n\r\n"}) {
    EXPECT_TRUE(can_join_and_leave(server.get_url(),
                                   {{"password-file", directory.write_file("password", content)}}));
  }
}

TEST(PasswordTest, OmitsPasswordFromErrorMessages) {
  const RedisServer server({"--requirepass", "correct"});
  const RedisServer server_without_password;
  const RedisServer server_without_auth_command({}, "rename-command AUTH \"\"");
  const auto has_cause_without_password = [](const char* cause) {
    return AllOf(HasSubstr(cause), Not(HasSubstr("secret")));
  };
  EXPECT_THAT(get_config_error(make_url_with_credentials(server, ":secret")),
              has_cause_without_password("wrong user name or password"));
  EXPECT_THAT(get_config_error(make_url_with_credentials(server, "secret")),
              has_cause_without_password("[USER]:PASSWORD@"));
  EXPECT_THAT(get_config_error(make_url_with_credentials(server_without_auth_command, ":secret")),
              has_cause_without_password("authentication to Redis"));
  EXPECT_THAT(get_config_error(make_url_with_credentials(server_without_password, ":secret")),
              has_cause_without_password("has no password configured"));
  EXPECT_THAT(get_config_error(server.get_url()),
              has_cause_without_password("requires a password"));
}

TEST(PasswordTest, RereadsPasswordFileForEachConnection) {
  const RedisServer server({"--requirepass", "new"});
  const TempDirectory directory;
  const Settings settings{{"password-file", directory.write_file("password", "old")}};
  ScriptedMember member(open_store(server.get_url(), {.settings = settings, .attempt = 20s}));
  EXPECT_THROW(member.refresh_cache(), ConfigError);
  directory.write_file("password", "new");
  EXPECT_NO_THROW(member.refresh_cache());
}

TEST(StoreSettingsTest, ReportsCauseOfInvalidConfiguration) {
  const RedisServer server;
  const TempDirectory directory;
  const std::string url = server.get_url();
  EXPECT_THAT(get_config_error(url, {{"pasword-file", "x"}}), HasSubstr("unknown setting"));
  EXPECT_THAT(get_config_error(url, {{"password-file", directory / "missing"}}),
              HasSubstr("No such file"));
  EXPECT_THAT(get_config_error(url, {{"password-file", directory.get_path()}}),
              HasSubstr("Is a directory"));
  EXPECT_THAT(get_config_error(url, {{"password-file", directory.write_file("password", "\n")}}),
              HasSubstr("one line"));
  EXPECT_THAT(get_config_error(make_url_with_credentials(server, ":a"), {{"password-file", "x"}}),
              HasSubstr("only one"));
  EXPECT_THAT(get_config_error(url, {{"tls-ca", "ca.pem"}}), HasSubstr("rediss://"));
  EXPECT_THAT(get_config_error(url + "/99"), HasSubstr("DB index"));
  EXPECT_THAT(get_config_error(fmt::format("redis+cluster://127.0.0.1:{}", server.get_port())),
              HasSubstr("cluster support disabled"));
}

TEST(AddressTest, ConnectsByUnixSocketAndHostName) {
  const TempDirectory directory;
  const RedisServer server({"--unixsocket", directory / "redis.sock"});
  ASSERT_TRUE(wait_for_reply(server, {"PING"}, "PONG"));
  EXPECT_TRUE(can_join_and_leave("unix://" + (directory / "redis.sock") + "?db=3"));
  EXPECT_TRUE(can_join_and_leave(fmt::format("redis://localhost:{}", server.get_port())));
  EXPECT_THROW(ScriptedMember(open_store("unix://" + (directory / "missing"))).refresh_cache(),
               StoreError);
}

TEST(AddressTest, ConnectsByIpv6) {
  if (!read_file("/proc/net/if_inet6").contains("00000000000000000000000000000001")) {
    GTEST_SKIP() << "this machine has no IPv6 loopback";
  }
  const RedisServer server({"--bind", "::1", "127.0.0.1"});
  EXPECT_TRUE(can_join_and_leave(fmt::format("redis://[::1]:{}", server.get_port())));
}

}  // namespace
}  // namespace hashring::test
