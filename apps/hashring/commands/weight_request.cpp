#include "commands/weight_request.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

namespace hashring::command {
namespace {

constexpr Duration min_poll_interval = std::chrono::milliseconds(2);
constexpr Duration max_poll_interval = std::chrono::milliseconds(100);

/// Returns null if `state` does not list `member`.
const NodeReport* find_node(const RingState& state, const NodeName& member) {
  const auto node = std::ranges::find(state.nodes, member, &NodeReport::name);
  return node == state.nodes.end() ? nullptr : &*node;
}

}  // namespace

TrackedWeightRequest::TrackedWeightRequest(RingView& view, std::string_view node, double weight,
                                           std::stop_token stop)
    : view_(view),
      weight_(weight),
      stop_(std::move(stop)),
      initial_state_(view.read(stop_)),
      members_(view.request_weight(node, weight, stop_)) {}

bool TrackedWeightRequest::repeat_lost_requests(const RingState& state) {
  bool has_repeated = false;
  for (const NodeName& member : members_) {
    const NodeReport* node = find_node(state, member);
    const NodeReport* initial_node = find_node(initial_state_, member);
    const Revision initial_revision =
        initial_node == nullptr ? 0 : initial_node->weight_request_revision;
    if (node != nullptr && node->live() && node->weight_request_revision <= initial_revision) {
      view_.request_weight(member.id(), weight_);
      has_repeated = true;
    }
  }
  return has_repeated;
}

RingState TrackedWeightRequest::wait_for_completion(const DescribePending& describe_pending,
                                                    const ProgressHandler& on_progress) {
  RingState state;
  std::optional<std::string> previous_message;
  for (Duration interval = min_poll_interval;;
       interval = std::min(2 * interval, max_poll_interval)) {
    std::this_thread::sleep_for(interval);
    std::optional<std::string> message;
    try {
      state = view_.read();
      // After a data loss, `state` may lack members and requests, so it cannot prove completion.
      const bool is_state_reliable =
          !state.recovery_left && state.revision != 0 && !repeat_lost_requests(state);
      message = is_state_reliable ? describe_pending(state) : "waiting for the store to recover";
    } catch (const StoreError& error) {
      message = error.what();
    }
    if (!message) {
      return state;
    }
    if (message != std::exchange(previous_message, message)) {
      on_progress(*message);
    }
    if (stop_.stop_requested()) {
      throw Error("interrupted while waiting; the weight request remains in the store");
    }
  }
}

void require_live_member(const RingState& state, const NodeName& member, std::string_view action) {
  const NodeReport* node = find_node(state, member);
  if (node == nullptr || !node->live()) {
    throw Error(fmt::format("{} left the ring or expired before it had {}", member.id(), action));
  }
}

}  // namespace hashring::command
