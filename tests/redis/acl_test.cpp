// Tests the ACL users that docs/redis.md defines, and the errors for missing permissions.

#include <hashring/node.h>

#include <sstream>

#include "store_helpers.h"

namespace hashring::test {
namespace {

std::string to_lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

class AclTest : public testing::Test {
 protected:
  /// Runs the ACL SETUSER command for `user` from docs/redis.md, with `extra_rule` appended.
  /// Returns the names of the commands that the documented rules allow.
  std::vector<std::string> create_user(const std::string& user,
                                       const std::string& extra_rule = "on") {
    const std::string document = read_file(HASHRING_SOURCE_DIR "/docs/redis.md");
    const std::size_t begin = document.find("ACL SETUSER " + user + " ");
    std::istringstream line(document.substr(begin, document.find('\n', begin) - begin));
    std::vector<std::string> arguments{std::istream_iterator<std::string>(line), {}};
    std::vector<std::string> allowed_commands;
    for (const std::string& argument : arguments) {
      if (argument.starts_with('+')) {
        allowed_commands.push_back(argument.substr(1));
      }
    }
    arguments.push_back(extra_rule);
    EXPECT_EQ(server_.run_cli(arguments), "OK");
    return allowed_commands;
  }

  /// Returns the first error that a node would get before it joins: that of its first request, or
  /// else that of its subscription.
  std::string get_startup_error() {
    server_.run_cli({"SCRIPT", "FLUSH"});
    if (const std::string message = get_config_error(url_); message != no_exception_message) {
      EXPECT_EQ(server_.run_cli({"-n", "1", "DBSIZE"}), "0");
      return message;
    }
    const auto store = open_store(url_);
    const StoreWatch watch(*store);
    EXPECT_FALSE(watch.wait_for_subscription());
    server_.run_cli({"FLUSHALL"});
    return watch.get_error();
  }

  RedisServer server_;
  std::string url_ = make_url_with_credentials(server_, "worker:PASSWORD") + "/1";
};

TEST_F(AclTest, DocumentedUsersHaveSufficientPermissions) {
  create_user("worker");
  create_user("viewer");
  EXPECT_TRUE(can_join_and_leave(url_));
  const Changes join_changes = ScriptedMember(open_store(url_)).join_ring({1}).changes;
  server_.run_cli({"-n", "1", "ZADD", "ring", "1", "5:old:1:0000000b"});

  const auto viewer = open_store(make_url_with_credentials(server_, "viewer:PASSWORD") + "/1");
  const Changes viewer_changes = viewer->read_changes({.all_leases = true}, {});
  EXPECT_EQ(viewer_changes.cursor, join_changes.cursor);
  EXPECT_EQ(viewer_changes.legacy_replicas.size(), 1U);
  EXPECT_TRUE(StoreWatch(*viewer).wait_for_subscription());
  EXPECT_THROW(ScriptedMember(viewer).refresh_cache(), ConfigError);
}

TEST_F(AclTest, ReportsEachDeniedCommandAtStartup) {
  for (const std::string& command : create_user("worker")) {
    create_user("worker", "-" + command);
    EXPECT_THAT(to_lower_case(get_startup_error()), HasSubstr(command));
  }
}

TEST_F(AclTest, ReportsDeniedEvalEvenIfScriptIsCached) {
  create_user("worker");
  ASSERT_TRUE(can_join_and_leave(url_));
  create_user("worker", "-eval");
  Node node({.store = url_, .ring = "ring"});
  EXPECT_THAT(get_error_message<ConfigError>([&] { node.start(); }), HasSubstr("'eval'"));
}

TEST_F(AclTest, ReportsEachDeniedChannelAtStartup) {
  const std::vector<std::string> channels{"ring", state_key + ".deltas.1"};
  for (std::size_t denied_index = 0; denied_index < channels.size(); ++denied_index) {
    create_user("worker", "resetchannels");
    server_.run_cli({"ACL", "SETUSER", "worker", "&" + channels[1 - denied_index]});
    EXPECT_THAT(get_startup_error(),
                testing::AnyOf(HasSubstr("channel " + channels[denied_index]),
                               HasSubstr("channel " + quote(channels[denied_index]))));
  }
}

TEST(DisabledCommandTest, ReportsCommandAtStartup) {
  const RedisServer server({}, "rename-command INFO \"\"");
  EXPECT_THAT(get_config_error(server.get_url()), HasSubstr("no permission to run INFO"));
}

}  // namespace
}  // namespace hashring::test
