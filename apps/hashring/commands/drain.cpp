#include <fmt/format.h>

#include <algorithm>

#include "commands/subcommands.h"
#include "commands/weight_request.h"
#include "config/options.h"
#include "io/output.h"
#include "io/stop_signals.h"

namespace hashring::command {
namespace {

/// Returns a progress message while some range is unclaimed: its new owner may be suspended, or may
/// have crashed undetected. Throws `Error` if no working node remains.
std::optional<std::string> describe_pending_takeover(const RingState& state) {
  if (!std::ranges::contains(state.nodes, NodeReport::State::working, &NodeReport::state)) {
    throw Error("no working node remains, so the ring's keys have no owner");
  }
  const auto unclaimed_range = std::ranges::find(state.waiting, NodeName(), &WaitingRange::holder);
  if (unclaimed_range == state.waiting.end()) {
    return std::nullopt;
  }
  return fmt::format("waiting for {} to claim its ranges", unclaimed_range->node.id());
}

/// Returns a progress message until each of `members` is idle or has left, and other nodes have
/// claimed their ranges. Throws `Error` if the drain cannot complete.
std::optional<std::string> describe_pending_drain(const RingState& state,
                                                  const std::vector<NodeName>& members) {
  double claimed_share = 0;
  bool are_all_idle = true;
  for (const NodeReport& node : state.nodes) {
    if (node.state == NodeReport::State::expired || !std::ranges::contains(members, node.name)) {
      continue;
    }
    if (node.state == NodeReport::State::working) {
      throw Error(
          fmt::format("{} received a nonzero weight before it had drained", node.name.id()));
    }
    claimed_share += node.claimed;
    are_all_idle = are_all_idle && node.state == NodeReport::State::idle;
  }
  if (are_all_idle) {
    return describe_pending_takeover(state);
  }
  return fmt::format("{:.2f}% of the ring is still to be handed over", 100 * claimed_share);
}

bool has_unlimited_capacity(const NodeReport& node) {
  return node.state == NodeReport::State::working && node.limit == 0;
}

}  // namespace

void drain_node(const Invocation& invocation) {
  const StopSignals signals;
  const Logger log(make_log_handler(invocation));
  RingView view(make_view_options(invocation));
  TrackedWeightRequest request(view, invocation.arguments[0], 0, signals.get_stop_token());
  const std::vector<NodeName>& members = request.get_members();
  const RingState final_state = request.wait_for_completion(
      [&](const RingState& state) { return describe_pending_drain(state, members); },
      [&](const std::string& message) { log.info("draining: " + message); });
  if (std::ranges::none_of(final_state.nodes, has_unlimited_capacity)) {
    log.warning("every working node sets max-keys: check that no keys now wait for capacity");
  }
  for (const NodeName& member : members) {
    require_live_member(final_state, member, "drained");
    write_stdout(fmt::format("{}\tdrained\n", member.id()));
  }
}

}  // namespace hashring::command
