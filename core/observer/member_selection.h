#pragma once

#include <hashring/ring_view.h>

#include <string_view>
#include <vector>

namespace hashring {

/// Returns the live members that match `name`, which is a member id, a `host:pid` or a host name.
/// Throws `ConfigError` if `name` is unknown or ambiguous, or matches a legacy node. Throws `Error`
/// if `weight` is 0 and no other node is working.
std::vector<NodeName> select_members(const RingState& state, std::string_view name, double weight);

}  // namespace hashring
