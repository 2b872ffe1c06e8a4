#include <hashring/layout.h>

#include <algorithm>

namespace hashring {

NodeName::NodeName(std::string_view id) {
  constexpr std::size_t max_host_name_size = 64;  // Linux's HOST_NAME_MAX.
  std::string_view host = id.substr(0, id.find(':'));
  // The suffix is `:pid` or `:pid:<8 hex>`. If the id is too long, only the host is truncated.
  const std::string_view suffix = id.substr(host.size(), text_.size() - max_host_name_size);
  if (host.size() + suffix.size() > text_.size()) {
    std::size_t host_size = text_.size() - suffix.size();
    while (host_size > 0 && (static_cast<unsigned char>(host[host_size]) & 0xC0U) == 0x80U) {
      --host_size;  // Do not truncate inside a UTF-8 sequence.
    }
    host = host.substr(0, host_size);
  }
  std::ranges::copy(suffix, std::ranges::copy(host, text_.begin()).out);
  size_ = static_cast<std::uint8_t>(host.size() + suffix.size());
  process_size_ =
      static_cast<std::uint8_t>(host.size() + std::min(suffix.find(':', 1), suffix.size()));
}

}  // namespace hashring
