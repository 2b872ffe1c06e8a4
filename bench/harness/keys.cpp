#include "harness/keys.h"

#include <fmt/format.h>

#include <random>

namespace hashring::bench {

std::string_view get_format_name(KeyFormat format) {
  constexpr std::array names{"short ids", "account:<n>", "UUIDs", "200-byte keys"};
  return names.at(static_cast<std::size_t>(format));
}

std::vector<std::string> make_keys(KeyFormat format, std::size_t key_count) {
  std::mt19937_64 random(1);
  std::vector<std::string> keys;
  keys.reserve(key_count);
  for (std::size_t i = 0; i < key_count; ++i) {
    switch (format) {
      case KeyFormat::short_id:
        keys.push_back(std::to_string(i));
        break;
      case KeyFormat::account:
        keys.push_back(fmt::format("account:{}", i));
        break;
      case KeyFormat::uuid: {
        const std::uint64_t high_bits = random();
        const std::uint64_t low_bits = random();
        keys.push_back(fmt::format("{:08x}-{:04x}-4{:03x}-a{:03x}-{:012x}", high_bits >> 32U,
                                   (high_bits >> 16U) & 0xffffU, high_bits & 0xfffU,
                                   low_bits & 0xfffU, low_bits >> 16U));
        break;
      }
      case KeyFormat::long_text:
        keys.push_back(fmt::format("tenants/{:016x}/{:x>175}", random(), i));
        break;
    }
  }
  return keys;
}

}  // namespace hashring::bench
