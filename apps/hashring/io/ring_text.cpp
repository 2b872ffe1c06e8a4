#include "io/ring_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/output.h"
#include "util/timestamp.h"

namespace hashring::command {
namespace {

long long to_whole_seconds(Duration duration) {
  return std::chrono::duration_cast<std::chrono::seconds>(duration).count();
}

double get_ring_percentage(std::span<const Range> ranges) {
  std::uint64_t point_count = 0;
  for (const Range range : ranges) {
    point_count += range.size();
  }
  return 100 * static_cast<double>(point_count) / static_cast<double>(ring_size);
}

std::string format_replica_table(const RingState& state) {
  std::string table = fmt::format("Hash ring {} replicas:\n{:>10} {:>7} {:>6} Node\n",
                                  quote(state.ring), "Start", "Range", "Delay");
  for (const ReplicaReport& replica : state.replicas) {
    table += fmt::format("{:10} {:6.2f}% {:5}s {}{}\n", replica.start, 100 * replica.share,
                         to_whole_seconds(replica.heartbeat_age), to_printable(replica.name),
                         replica.expired ? " (expired)" : "");
  }
  return table;
}

std::string format_node_table(const RingState& state) {
  std::size_t host_width = std::string_view("Hostname").size();
  for (const NodeReport& node : state.nodes) {
    host_width = std::max(host_width, node.name.host().size());
  }
  std::string table = fmt::format("\nHash ring {} nodes:\n{:>7} Replicas {:>6} {:{}} PID\n",
                                  quote(state.ring), "Range", "Delay", "Hostname", host_width);
  for (const NodeReport& node : state.nodes) {
    const bool is_working = node.state == NodeReport::State::working;
    table += fmt::format("{:6.2f}% {:8} {:5}s {:{}} {}{}\n", 100 * node.share, node.replicas,
                         to_whole_seconds(node.heartbeat_age), to_printable(node.name.host()),
                         host_width, to_printable(node.name.pid()),
                         is_working ? "" : fmt::format(" ({})", to_text(node.state)));
  }
  return table;
}

std::string format_waiting_range_table(const RingState& state) {
  if (state.waiting.empty()) {
    return {};
  }
  std::string table = fmt::format("\nHash ring {} waiting ranges:\n{:>10} {:>10} {:>7} Node\n",
                                  quote(state.ring), "Start", "End", "Range");
  const std::string_view unclaimed_reason =
      state.recovery_left ? "the store's recovery" : "its own claim";
  for (const auto& [range, node, holder] : state.waiting) {
    table += fmt::format("{:10} {:10} {:6.2f}% {} waits for {}\n", range.first, range.last,
                         get_ring_percentage({&range, 1}), node.id(),
                         holder ? holder.id() : unclaimed_reason);
  }
  return table;
}

/// Returns an empty string unless the ring is recovering or has no working node.
std::string format_ring_warning(const RingState& state) {
  if (state.recovery_left) {
    return fmt::format("\nThe store lost data or is new: nothing moves for up to {}.\n",
                       to_text(*state.recovery_left));
  }
  return state.layout->ring.empty() ? "\nNo node is working: every key is unowned.\n" : "";
}

std::string format_event_details(const RingEvent& event) {
  std::string node = to_printable(event.node.id()) + (event.legacy ? " (legacy)" : "");
  switch (event.kind) {
    case RingEvent::Kind::weight:
      return fmt::format("{} now has weight {}", node, event.weight);
    case RingEvent::Kind::handover:
      return fmt::format("{} takes {:.2f}% in {} range{} from {}", node,
                         get_ring_percentage(event.ranges), event.ranges.size(),
                         event.ranges.size() == 1 ? "" : "s",
                         event.previous ? event.previous.id() : "nobody");
    case RingEvent::Kind::recovering:
      return "the store lost data or is new, so nothing moves";
    case RingEvent::Kind::recovered:
      return "ranges may move again";
    default:
      return node;
  }
}

}  // namespace

std::string format_ring_text(const RingState& state) {
  return format_replica_table(state) + format_node_table(state) +
         format_waiting_range_table(state) + format_ring_warning(state);
}

std::string format_event_text(const RingEvent& event) {
  return fmt::format("{} {:10} {}\n", format_timestamp(event.time.time_since_epoch()),
                     to_text(event.kind), format_event_details(event));
}

}  // namespace hashring::command
