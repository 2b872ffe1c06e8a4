#include <fmt/format.h>

#include <csignal>

#include "client/http_client.h"
#include "client/json_query.h"
#include "command_fleet.h"

namespace hashring::test {
namespace {

class HttpServerTest : public testing::Test {
 protected:
  StringList make_http_flags(const StringList& extra_flags = {}) const {
    return StringList{"--http", std::to_string(port_)} + extra_flags;
  }
  int fetch_status(const std::string& target, const std::string& method = "GET") const {
    return send_http_request(port_, target, method).status;
  }
  std::string fetch_body(const std::string& target) const {
    return send_http_request(port_, target).body;
  }
  testing::AssertionResult wait_for_status(const std::string& target, int expected_status) const {
    return wait_until([&] { return fetch_status(target); }, expected_status);
  }

  std::uint16_t port_ = reserve_free_port();
  RedisServer redis_;
  CommandFleet fleet_{redis_.get_url()};
};

TEST_F(HttpServerTest, ServesProbesRingAndOwners) {
  const Process& node = fleet_.join_node("a", make_http_flags());
  EXPECT_THAT(node.read_stderr(), HasSubstr(fmt::format("http://127.0.0.1:{}/", port_)));
  EXPECT_TRUE(wait_for_status("/readyz", 200));
  EXPECT_EQ(fetch_body("/healthz"), "ok\n");
  const std::string member_id(fleet_.read_node_report("a").name.id());
  EXPECT_EQ(query_json(fetch_body("/ring.json"), "nodes[0].id"), member_id);
  const std::string owner_json = fetch_body("/owner.json?key=hello");
  EXPECT_EQ(query_json(owner_json, "point"), "4211111929");
  EXPECT_EQ(query_json(owner_json, "node"), member_id);
  EXPECT_EQ(query_json(fetch_body("/owner.json?key=%22a%2B%0A%FF"), "key"), "\"a+\n\uFFFD");

  EXPECT_EQ(fetch_status("/owner.json"), 400);
  EXPECT_EQ(fetch_status("/owner.json?key=%zz"), 400);
  EXPECT_EQ(fetch_status("/other"), 404);
  EXPECT_EQ(fetch_status("/healthz", "HEAD"), 200);
  EXPECT_EQ(fetch_status("/ring.json", "POST"), 405);
}

TEST_F(HttpServerTest, ServesMetricsThatPassPromtool) {
  fleet_.start_node("a", make_http_flags({"--max-keys", "60", "--ring", "a\"b\\c"}));
  const std::string label = R"({ring="a\"b\\c"} )";
  ASSERT_TRUE(
      wait_until([&] { return fetch_body("/metrics"); }, HasSubstr("keys_owned" + label + "60\n")));
  ASSERT_TRUE(wait_for_status("/readyz", 200));
  const std::string metrics = fetch_body("/metrics");
  for (const std::string& expected_line :
       {"keys_waiting" + label + "40", "members" + label + "1", "share_ratio" + label + "1"}) {
    EXPECT_THAT(metrics, HasSubstr("\nhashring_" + expected_line + "\n"));
  }
  const ProcessResult result =
      run_process({.command = {"promtool", "check", "metrics"}, .input = metrics});
  EXPECT_EQ(result.exit_code, 0) << result.stderr_text;
}

TEST_F(HttpServerTest, RespondsWhileNodeWaitsToJoin) {
  Process& node = fleet_.start_node("a", make_http_flags({"--recovery-wait", "10m"}));
  EXPECT_TRUE(wait_for_status("/healthz", 200));
  EXPECT_TRUE(
      wait_until([&] { return fetch_body("/readyz"); }, "waiting for the store to recover\n"));
  EXPECT_EQ(fetch_status("/readyz"), 503);
  EXPECT_NE(query_json(fetch_body("/ring.json"), "recovery_left_s"), "null");
  node.send_signal(SIGTERM);
  EXPECT_EQ(node.wait_for_exit(), 0);
}

TEST_F(HttpServerTest, StoreOutageFailsReadinessButNotLivenessAndLeaksNoPassword) {
  RedisServer protected_redis({"--requirepass", "hunter2"});
  const std::string url = fmt::format("redis://:hunter2@127.0.0.1:{}", protected_redis.get_port());
  const Process& node = fleet_.start_node("a", make_http_flags({"--store", url, "--lease", "2s"}));
  ASSERT_TRUE(wait_for_status("/readyz", 200));
  protected_redis.kill();
  EXPECT_TRUE(wait_for_status("/readyz", 503));
  EXPECT_TRUE(wait_for_status("/ring.json", 503));
  EXPECT_EQ(fetch_status("/healthz"), 200);
  EXPECT_THAT(fetch_body("/ring.json") + fetch_body("/metrics") + node.read_stderr(),
              Not(HasSubstr("hunter2")));
}

TEST_F(HttpServerTest, NodeExitsBeforeJoiningIfPortIsInUse) {
  fleet_.join_node("a", make_http_flags());
  Process& node_b = fleet_.start_node("b", make_http_flags());
  EXPECT_THAT(expect_error_line(wait_for_result(node_b), exit_failure), HasSubstr("in use"));
  EXPECT_EQ(fleet_.read_state().nodes.size(), 1);
}

}  // namespace
}  // namespace hashring::test
