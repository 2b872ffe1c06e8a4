#include <fmt/format.h>

#include <algorithm>

#include "commands/subcommands.h"
#include "commands/weight_request.h"
#include "config/options.h"
#include "io/output.h"
#include "io/stop_signals.h"

namespace hashring::command {
namespace {

/// Returns a progress message until each live one of `members` has applied its requested weight.
std::optional<std::string> describe_pending_weight(const RingState& state,
                                                   const std::vector<NodeName>& members) {
  for (const NodeReport& node : state.nodes) {
    if (node.live() && node.requested_weight && std::ranges::contains(members, node.name)) {
      return fmt::format("waiting for {} to apply the weight", node.name.id());
    }
  }
  return std::nullopt;
}

}  // namespace

void set_weight(const Invocation& invocation) {
  const double weight =
      *Settings{{"weight", invocation.arguments[1]}}.number("weight", 0, max_weight);
  const StopSignals signals;
  const Logger log(make_log_handler(invocation));
  RingView view(make_view_options(invocation));
  TrackedWeightRequest request(view, invocation.arguments[0], weight, signals.get_stop_token());
  const std::vector<NodeName>& members = request.get_members();
  const RingState final_state = request.wait_for_completion(
      [&](const RingState& state) { return describe_pending_weight(state, members); },
      [&](const std::string& message) { log.debug(message); });
  for (const NodeName& member : members) {
    require_live_member(final_state, member, "applied the weight");
    write_stdout(fmt::format("{}\tweight {}\n", member.id(), weight));
  }
}

}  // namespace hashring::command
