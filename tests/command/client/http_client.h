#pragma once

#include <cstdint>
#include <string>

namespace hashring::test {

struct HttpResult {
  /// 0 after a network error. `body` is then the error message.
  int status = 0;
  std::string body;
};

/// Sends a request for `target` to `port` on loopback.
HttpResult send_http_request(std::uint16_t port, const std::string& target,
                             const std::string& method = "GET");

}  // namespace hashring::test
