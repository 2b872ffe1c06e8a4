#pragma once

// The text output of `hashring print` and `hashring watch`.

#include <hashring/ring_view.h>

#include <string>

namespace hashring::command {

/// Returns the tables of replicas, nodes and waiting ranges, as docs/command.md shows them.
std::string format_ring_text(const RingState& state);

/// Returns one line, with its newline: the UTC time, the kind of `event`, and its details.
std::string format_event_text(const RingEvent& event);

}  // namespace hashring::command
