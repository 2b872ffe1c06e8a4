#include "io/ring_json.h"

#include <fmt/format.h>

namespace hashring::command {
namespace {

double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

std::string quote_or_null(std::string_view text) { return text.empty() ? "null" : quote(text); }

std::string to_json(const NodeReport& node) {
  return fmt::format(
      R"({{"id":{},"host":{},"pid":{},"state":"{}","legacy":{},"weight":{},"max_keys":{},)"
      R"("replicas":{},"share":{},"fair_share":{},"claimed_share":{},"heartbeat_age_s":{}}})",
      quote(node.name.id()), quote(node.name.host()), quote(node.name.pid()), to_text(node.state),
      node.legacy, node.weight, node.limit == 0 ? "null" : fmt::to_string(node.limit),
      node.replicas, node.share, node.fair, node.claimed, to_seconds(node.heartbeat_age));
}

std::string to_json(const ReplicaReport& replica) {
  return fmt::format(
      R"({{"start":{},"name":{},"node":{},"share":{},"heartbeat_age_s":{},"expired":{}}})",
      replica.start, quote(replica.name), replica.node, replica.share,
      to_seconds(replica.heartbeat_age), replica.expired);
}

std::string to_json(const WaitingRange& waiting_range) {
  return fmt::format(R"({{"first":{},"last":{},"node":{},"waits_for":{}}})",
                     waiting_range.range.first, waiting_range.range.last,
                     quote(waiting_range.node.id()), quote_or_null(waiting_range.holder.id()));
}

std::string to_json(Range range) { return fmt::format("[{},{}]", range.first, range.last); }

template <typename Element>
std::string to_json_array(const std::vector<Element>& elements) {
  std::string json = "[";
  for (const Element& element : elements) {
    json += json.size() > 1 ? "," : "";
    json += to_json(element);
  }
  return json + "]";
}

}  // namespace

std::string format_ring_json(const RingState& state) {
  return fmt::format(
      R"({{"ring":{},"hasher":{},"revision":{},"time_us":{},"recovery_left_s":{},)"
      R"("nodes":{},"replicas":{},"waiting":{}}})"
      "\n",
      quote(state.ring), quote_or_null(state.hasher), state.revision,
      state.now.time_since_epoch().count(),
      state.recovery_left ? fmt::to_string(to_seconds(*state.recovery_left)) : "null",
      to_json_array(state.nodes), to_json_array(state.replicas), to_json_array(state.waiting));
}

std::string format_event_json(const RingEvent& event) {
  std::string optional_fields;
  if (event.node) {
    optional_fields =
        fmt::format(R"(,"node":{},"legacy":{})", quote(event.node.id()), event.legacy);
  }
  if (event.kind == RingEvent::Kind::weight) {
    optional_fields += fmt::format(R"(,"weight":{})", event.weight);
  } else if (event.kind == RingEvent::Kind::handover) {
    optional_fields += fmt::format(R"(,"from":{},"ranges":{})", quote_or_null(event.previous.id()),
                                   to_json_array(event.ranges));
  }
  return fmt::format("{{\"event\":\"{}\"{},\"time_us\":{}}}\n", to_text(event.kind),
                     optional_fields, event.time.time_since_epoch().count());
}

std::string format_owner_json(const RingState& state, std::string_view key, Point point) {
  const WaitingRange* waiting_range = state.waiting_at(point);
  return fmt::format(R"({{"key":{},"point":{},"node":{},"waiting":{}}})"
                     "\n",
                     quote(key), point, quote_or_null(state.layout->owner(point).id()),
                     waiting_range != nullptr ? to_json(*waiting_range) : "null");
}

}  // namespace hashring::command
