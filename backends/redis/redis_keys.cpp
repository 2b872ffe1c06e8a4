#include "redis_keys.h"

#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>

namespace hashring::redis {
namespace {

bool has_hash_tag(std::string_view key) {
  const std::size_t open_index = key.find('{');
  const std::size_t close_index = key.find('}', open_index);
  return close_index != std::string_view::npos && close_index > open_index + 1;
}

}  // namespace

RedisKeys::RedisKeys(std::string ring_name, const Url& url)
    : ring(std::move(ring_name)), database(url.database) {
  const bool is_tagged = has_hash_tag(ring);
  if (url.topology == Topology::cluster && !is_tagged && (ring.empty() || ring.contains('}'))) {
    throw ConfigError(fmt::format(
        R"(the ring name {} is invalid in a Cluster: a "}}" must close a hash tag)", quote(ring)));
  }
  // The second colon gives the rings `a` and `{a}` different keys.
  state = is_tagged ? ring + "::hashring" : "{" + ring + "}:hashring";
  // Channels are shared by all databases, so the name includes the database number.
  deltas_channel = fmt::format("{}.deltas.{}", state, database);
}

}  // namespace hashring::redis
