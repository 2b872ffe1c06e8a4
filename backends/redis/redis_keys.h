#pragma once

#include <string>
#include <string_view>

#include "client/url.h"

namespace hashring::redis {

/// The message that hashring nodes publish on the legacy channel. Legacy nodes read the ring again
/// when they receive it. hashring nodes ignore it, because they receive deltas.
inline constexpr std::string_view hashring_notice = "hashring";

/// The keys and channels of a ring, as docs/redis.md lists them.
struct RedisKeys {
  /// Throws `ConfigError` if `url` is a Cluster and `ring_name` cannot be used as a hash tag.
  RedisKeys(std::string ring_name, const Url& url);

  /// The name of both the sorted set and the channel that legacy nodes use.
  std::string ring;
  unsigned database;
  /// The key of the hash that contains the records. It is the prefix of the remaining keys, and all
  /// are in the same Cluster slot as `ring`.
  std::string state;
  std::string deltas_channel;
};

}  // namespace hashring::redis
