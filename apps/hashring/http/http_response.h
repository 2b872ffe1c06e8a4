#pragma once

#include <string>

namespace hashring::command {

namespace http_status {
inline constexpr int ok = 200;
inline constexpr int bad_request = 400;
inline constexpr int not_found = 404;
inline constexpr int method_not_allowed = 405;
inline constexpr int service_unavailable = 503;
}  // namespace http_status

struct HttpResponse {
  int status = http_status::ok;
  std::string body;
  const char* content_type = "text/plain; charset=utf-8";
};

}  // namespace hashring::command
