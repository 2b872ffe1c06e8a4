#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hashring/errors.h>
#include <hashring/module.h>
#include <hashring/store.h>

#include "test_support/redis_server.h"
#include "test_support/scripted_member.h"
#include "test_support/store_watch.h"
#include "test_support/wait.h"

namespace hashring::test {

using CommitStatus = CommitResult::Status;
using testing::AllOf;
using testing::Gt;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

/// The key of the state hash of the default test ring.
inline const std::string state_key = "{ring}:hashring";

inline const std::string no_exception_message = "(no exception was thrown)";

/// Returns the message of the `Exception` that `operation` throws, or `no_exception_message`.
template <typename Exception, typename Operation>
std::string get_error_message(Operation operation) {
  try {
    operation();
  } catch (const Exception& error) {
    return error.what();
  }
  return no_exception_message;
}

/// Opens the store at `url`, sends the first request, and returns the message of the resulting
/// `ConfigError`.
inline std::string get_config_error(const std::string& url, const Settings& settings = {}) {
  return get_error_message<ConfigError>([&] {
    ScriptedMember(open_store(url, {.settings = settings, .attempt = 20s})).refresh_cache();
  });
}

/// Succeeds if a new member can subscribe, join, leave, and receive the delta of its removal.
inline testing::AssertionResult can_join_and_leave(const std::string& url,
                                                   const Settings& settings = {}) {
  static int member_count = 0;
  ScriptedMember member(open_store(url, {.settings = settings, .attempt = 20s}),
                        fmt::format("host:{}:0000000a", ++member_count));
  const StoreWatch watch(*member.store);
  return testing::AssertionResult(
             watch.wait_for_subscription() && member.join_ring({1}).status == CommitStatus::ok &&
             watch.wait_for_revision(member.leave_ring().changes.cursor.revision))
         << watch.get_error();
}

inline std::string make_url_with_credentials(const RedisServer& server,
                                             const std::string& credentials) {
  return fmt::format("redis://{}@127.0.0.1:{}", credentials, server.get_port());
}

/// Runs `command` on `server` repeatedly, until the output of redis-cli matches `expected`.
template <typename Expected>
[[nodiscard]] testing::AssertionResult wait_for_reply(const RedisServer& server,
                                                      const std::vector<std::string>& command,
                                                      const Expected& expected,
                                                      Duration timeout = default_timeout) {
  return wait_until([&] { return server.run_cli(command); }, expected, timeout);
}

}  // namespace hashring::test
