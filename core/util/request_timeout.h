#pragma once

#include <hashring/types.h>

#include <algorithm>

namespace hashring {

/// Returns the timeout of one round trip to the store, for a node with this `lease`.
constexpr Duration get_request_timeout(Duration lease) {
  return std::max<Duration>(lease / 20, std::chrono::milliseconds(250));
}

}  // namespace hashring
