#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hashring::redis {

/// A TCP address. If `port` is 0, `host` is the path of a Unix socket instead.
struct Address {
  std::string host;
  std::uint16_t port = 0;

  bool is_unix_socket() const { return port == 0; }
  /// Returns the address as error messages show it.
  std::string to_string() const;
  bool operator==(const Address&) const = default;
};

enum class Topology : std::uint8_t { single, sentinel, cluster };

struct Url {
  Topology topology = Topology::single;
  bool uses_tls = false;
  /// The server, the Sentinels, or some servers of the Cluster. Never empty.
  std::vector<Address> addresses{};
  std::string user{};
  std::optional<std::string> password{};
  unsigned database = 0;
  /// The name under which the Sentinels monitor the primary.
  std::string service_name{};
};

/// Returns whether `text` begins with a supported URL scheme and a colon.
bool has_redis_scheme(std::string_view text);

/// Throws `ConfigError` if `text` is invalid. The message includes no part of `text`, because any
/// part of a malformed URL may be the password.
Url parse_url(std::string_view text);

}  // namespace hashring::redis
