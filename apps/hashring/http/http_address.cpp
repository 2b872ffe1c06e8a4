#include "http/http_address.h"

#include "util/text.h"

namespace hashring::command {

std::optional<HttpAddress> parse_http_address(const Settings& settings) {
  const auto text = settings.text("http");
  if (!text) {
    return std::nullopt;
  }
  const std::size_t colon_index = text->rfind(':');
  // Without a colon, `npos + 1` is 0, so the whole text is the port.
  const auto port = parse_number<std::uint16_t>(std::string_view(*text).substr(colon_index + 1));
  std::string host = colon_index == std::string::npos ? "127.0.0.1" : text->substr(0, colon_index);
  if (host.starts_with('[') && host.ends_with(']')) {  // An IPv6 address.
    host = host.substr(1, host.size() - 2);
  }
  if (!port || host.empty() || host.contains('/')) {
    settings.reject("http", "PORT or HOST:PORT, as in 8080 or 0.0.0.0:8080");
  }
  return HttpAddress{host, *port};
}

}  // namespace hashring::command
