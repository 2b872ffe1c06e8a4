#pragma once

#include <hashring/store.h>

#include <stop_token>
#include <string>

#include "client/connection.h"
#include "redis_keys.h"

namespace hashring::redis {

/// Subscribes to the ring's channels, and waits until Redis has confirmed each. Messages that
/// arrive before that are discarded, because the caller reads the ring after it has subscribed.
/// Returns the server's id, which is the prefix of its epochs, or an empty string if the user has
/// no ACL permission for INFO.
std::string subscribe_to_ring(Connection& connection, const RedisKeys& keys,
                              const Deadline& deadline);

/// Forwards messages to `watcher` until `stop` is requested. Throws if the connection fails, or a
/// ping gets no reply within `timeout`.
void forward_messages(Connection& connection, const RedisKeys& keys, StoreWatcher& watcher,
                      Duration timeout, const std::stop_token& stop);

}  // namespace hashring::redis
