#pragma once

#include <hashring/settings.h>

#include <cstdint>
#include <optional>
#include <string>

namespace hashring::command {

struct HttpAddress {
  std::string host;
  std::uint16_t port = 0;
};

/// Parses the setting `http`, and returns nothing if it is unset. The host defaults to loopback.
/// Throws `ConfigError` unless the value is PORT or HOST:PORT.
std::optional<HttpAddress> parse_http_address(const Settings& settings);

}  // namespace hashring::command
