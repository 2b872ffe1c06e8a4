// Tests the subcommands with an unreachable store, a wrong password, and a key of the wrong type.

#include "command_runner.h"
#include "test_support/redis_server.h"

namespace hashring::test {
namespace {

TEST(StoreFailureTest, SubcommandsPrintOneErrorLineAndWriteNothing) {
  const RedisServer redis;
  const RedisServer protected_redis({"--requirepass", "correct"});
  redis.run_cli({"SET", "ring", "text"});
  const std::string unreachable_url = "redis://127.0.0.1:" + std::to_string(reserve_free_port());
  const std::string wrong_password_url =
      "redis://:hunter2@127.0.0.1:" + std::to_string(protected_redis.get_port());
  for (const StringList& arguments :
       {StringList{"run", "--keys", "0..9", "--log-level", "warning"}, StringList{"print"},
        StringList{"watch"}, StringList{"drain", "a"}}) {
    SCOPED_TRACE(arguments.front());
    const auto run_with_store = [&](const std::string& url) {
      return run_hashring(arguments + StringList{"--store", url});
    };
    EXPECT_THAT(expect_error_line(run_with_store(unreachable_url), exit_failure),
                HasSubstr("refused"));
    EXPECT_THAT(expect_error_line(run_with_store(wrong_password_url)),
                testing::AllOf(HasSubstr("password"), Not(HasSubstr("hunter2"))));
    EXPECT_THAT(expect_error_line(run_with_store(redis.get_url())), HasSubstr("not a ring"));
  }
  EXPECT_EQ(redis.run_cli({"KEYS", "*"}), "ring");
  EXPECT_EQ(redis.run_cli({"GET", "ring"}), "text");
}

}  // namespace
}  // namespace hashring::test
