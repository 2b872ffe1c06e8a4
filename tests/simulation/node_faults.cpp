// Injects faults into nodes and their network links. Any node may be affected at any time.

#include <algorithm>
#include <array>

#include "protocol/transactions.h"
#include "simulator.h"

namespace hashring::simulation {
namespace {

enum class NodeFault : std::uint8_t {
  stop,
  weight_request,
  crash,
  pause,
  partition,
  lost_requests,
  lost_replies,
  flaky_link
};

struct NamedNodeFault {
  NodeFault fault;
  /// The key in `EventCounts`.
  std::string_view name;
};

/// Each entry is equally likely, so repeating a fault increases its probability.
constexpr auto node_faults = std::to_array<NamedNodeFault>({
    {NodeFault::stop, "stops"},
    {NodeFault::weight_request, "weight requests"},
    {NodeFault::crash, "crashes"},
    {NodeFault::pause, "pauses"},
    {NodeFault::pause, "pauses"},
    {NodeFault::partition, "partitions"},
    {NodeFault::partition, "partitions"},
    {NodeFault::lost_requests, "lost requests"},
    {NodeFault::lost_replies, "lost replies"},
    {NodeFault::flaky_link, "flaky links"},
    {NodeFault::flaky_link, "flaky links"},
    {NodeFault::flaky_link, "flaky links"},
});

}  // namespace

void Simulator::inject_fault() {
  const std::uint64_t percentile = draw_below(100);
  if (percentile < 22) {
    add_node();
  } else if (percentile < 44 && has_data_loss_) {
    inject_data_loss();
  } else if (percentile >= 44 && percentile < 53 && has_clock_jumps_) {
    inject_clock_jump();
  } else if (percentile >= 53 && percentile < 61 && has_legacy_nodes_) {
    change_legacy_nodes();
  } else if (SimulatedNode* node = draw_running_node()) {
    inject_node_fault(*node);
  }
}

SimulatedNode* Simulator::draw_running_node() {
  std::vector<SimulatedNode*> candidates;
  for (SimulatedNode& node : nodes_) {
    if (node.is_running) {
      candidates.push_back(&node);
    }
  }
  return candidates.empty() ? nullptr : candidates[draw_below(candidates.size())];
}

void Simulator::inject_node_fault(SimulatedNode& node) {
  const auto [fault, name] = node_faults.at(draw_below(node_faults.size()));
  const Duration duration =
      draw_duration(draw_chance(60) ? 2 * node.timing.lease : node.timing.lease / 3);
  const LocalTime end_time = now_ + duration;
  ++event_counts_[name];
  print_trace("fault of node {}: {} (for {} us)", node.number, name, duration.count());
  switch (fault) {
    case NodeFault::stop:
      deliver_event(node, [this, &node] { node.protocol.stop(now_); });
      break;
    case NodeFault::weight_request:
      request_weight(node);
      break;
    case NodeFault::crash:
      crash_node(node);
      break;
    case NodeFault::pause:
      node.paused_until = end_time;
      schedule_event(duration, [this, &node] { process_backlog(node); });
      break;
    case NodeFault::partition:
      node.drop_requests_until = node.drop_replies_until = end_time;
      break;
    case NodeFault::lost_requests:
      node.drop_requests_until = end_time;
      break;
    case NodeFault::lost_replies:
      node.drop_replies_until = end_time;
      break;
    case NodeFault::flaky_link:
      node.flaky_until = end_time;
      break;
  }
}

void Simulator::crash_node(SimulatedNode& node) {
  node.is_running = false;
  node.work.clear();
  // A neighbour detects the crash immediately, or a restarted process detects it later.
  schedule_event(
      draw_chance(70) ? Duration() : draw_duration(longest_lease_), [this, id = node.get_id()] {
        SimulatedNode* neighbour = draw_running_node();
        if (neighbour != nullptr && draw_chance(60) &&
            !std::ranges::contains(unprovable_crashes_, id)) {
          deliver_event(*neighbour, [neighbour, id] { neighbour->protocol.on_crash_proven(id); });
        }
      });
}

void Simulator::request_weight(const SimulatedNode& node) {
  MembershipCache cache;
  cache.apply_changes({}, serve_request(*primary_, {.read_only = true}).changes);
  if (cache.find_member(node.get_id()) != nullptr) {
    Transaction transaction{cache.make_query()};
    add_weight_request(transaction, cache, std::span(&node.get_id(), 1),
                       static_cast<double>(draw_below(3)));
    serve_request(*primary_, {.transaction = transaction});
  }
}

void Simulator::change_legacy_nodes() {
  ++event_counts_["legacy changes"];
  print_trace("the legacy nodes change");
  if (!legacy_replicas_.empty() && draw_chance(50)) {
    legacy_replicas_.pop_back();
  } else {
    legacy_replicas_.push_back(
        {static_cast<Point>(random_()), fmt::format("old:{}:00000000", ++last_unique_id_)});
  }
  for (SimulatedNode& node : nodes_) {
    if (node.subscription != nullptr && !is_dropped(node, node.drop_replies_until)) {
      deliver_event(node, [&node] { node.protocol.on_notice(); });
    }
  }
}

}  // namespace hashring::simulation
