#pragma once

// The JSON output. Each function returns one object on one line, with its newline. docs/command.md
// and docs/operating.md list the fields.

#include <hashring/ring_view.h>

#include <string>
#include <string_view>

namespace hashring::command {

std::string format_ring_json(const RingState& state);
std::string format_event_json(const RingEvent& event);

/// Describes the node that `state` assigns `key` to, and the waiting range that contains it, if
/// any. `point` is the hash of `key`.
std::string format_owner_json(const RingState& state, std::string_view key, Point point);

}  // namespace hashring::command
