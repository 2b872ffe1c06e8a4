#pragma once

#include <cstdint>
#include <string>

namespace hashring::bench {

/// Sends `GET path` to `port` on loopback over a new connection, and returns the response body.
/// Throws `Error` unless the status is 200.
std::string fetch_http_body(std::uint16_t port, const std::string& path);

}  // namespace hashring::bench
