#include "command_fleet.h"

#include <fmt/format.h>

#include <algorithm>

namespace hashring::test {
namespace {

/// Returns "joined", "exited", or the reason why the join of `node` is incomplete.
std::string describe_join_progress(Process& node, const RingState& state) {
  if (!node.is_running()) {
    return "exited";
  }
  const bool has_claims = std::ranges::any_of(state.nodes, [&](const NodeReport& report) {
    return report.name.pid() == std::to_string(node.get_pid()) && report.claimed > 0;
  });
  if (!has_claims) {
    return "no claims";
  }
  return state.waiting.empty() ? "joined" : fmt::format("{} waiting ranges", state.waiting.size());
}

}  // namespace

CommandFleet::CommandFleet(const std::string& store_url)
    : store_url_(store_url.empty() ? "local:" + directory_ / "store" : store_url) {}

CommandFleet::~CommandFleet() {
  for (const Process& node : nodes_) {
    EXPECT_THAT(node.read_stderr(), Not(ContainsRegex("Sanitizer|runtime error")));
  }
}

Process& CommandFleet::start_node(const std::string& host_name, const StringList& flags) {
  const StringList base_command{hashring_command,  "run",
                                "--store",         store_url_,
                                "--keys",          "0..99",
                                "--host-name",     host_name,
                                "--work",          "events",
                                "--recovery-wait", "0s",
                                "--lock-folder",   directory_ / "locks"};
  return nodes_.emplace_back(ProcessOptions{.command = base_command + flags});
}

Process& CommandFleet::join_node(const std::string& host_name, const StringList& flags) {
  Process& node = start_node(host_name, flags);
  EXPECT_TRUE(wait_until([&] { return describe_join_progress(node, read_state()); },
                         testing::AnyOf("joined", "exited")));
  EXPECT_TRUE(node.is_running()) << node.read_stderr();
  return node;
}

ProcessResult CommandFleet::run_subcommand(const std::string& subcommand,
                                           const StringList& arguments) const {
  return run_hashring(StringList{subcommand, "--store", store_url_} + arguments);
}

Process CommandFleet::start_subcommand(const std::string& subcommand,
                                       const StringList& arguments) const {
  return Process(
      {.command = StringList{hashring_command, subcommand, "--store", store_url_} + arguments});
}

RingState CommandFleet::read_state() const { return RingView({.store = store_url_}).read(); }

NodeReport CommandFleet::read_node_report(const std::string& host_name) const {
  for (const NodeReport& report : read_state().nodes) {
    if (report.name.host() == host_name) {
      return report;
    }
  }
  return {};
}

testing::AssertionResult CommandFleet::wait_for_node(const std::string& host_name) const {
  const auto list_host_names = [&] {
    StringList host_names;
    for (const NodeReport& report : read_state().nodes) {
      host_names.emplace_back(report.name.host());
    }
    return host_names;
  };
  return wait_until(list_host_names, testing::Contains(host_name));
}

int count_owned_keys(const Process& node) {
  int key_count = 0;
  for (const std::string& line : split_lines(node.read_stdout())) {
    key_count += line.starts_with(R"({"event":"acquired")") ? 1 : -1;
  }
  return key_count;
}

testing::AssertionResult wait_for_key_count(const Process& node,
                                            const testing::Matcher<int>& expected) {
  return wait_until([&] { return count_owned_keys(node); }, expected);
}

StringList make_blocked_release_flags(const std::string& unblock_path) {
  const std::string script =
      R"(trap '' TERM; echo started; until [ -e "$0" ]; do sleep 0.05; done)";
  return {"--keys", "1..1", "--work", "exec", "--", "sh", "-c", script, unblock_path};
}

void add_legacy_replicas(const RedisServer& redis, const StringList& replicas,
                         Duration heartbeat_age) {
  const std::chrono::duration<double> heartbeat_time =
      std::chrono::system_clock::now().time_since_epoch() - heartbeat_age;
  StringList zadd_command{"ZADD", "ring"};
  for (const std::string& replica : replicas) {
    zadd_command.push_back(std::to_string(heartbeat_time.count()));
    zadd_command.push_back(replica);
  }
  EXPECT_EQ(redis.run_cli(zadd_command), std::to_string(replicas.size()));
  redis.run_cli({"PUBLISH", "ring", "*"});
}

}  // namespace hashring::test
