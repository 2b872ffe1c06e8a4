#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/deadline.h"

namespace hashring::redis {

/// Returns the IP addresses of `host` as text. It may block indefinitely, and may throw.
using HostLookup = std::function<std::vector<std::string>(const std::string& host)>;

/// The `HostLookup` that uses the system resolver.
std::vector<std::string> query_system_resolver(const std::string& host);

/// Returns at least one IP address of `host`. Throws `StoreError` if the lookup fails or `deadline`
/// expires. `lookup` cannot be interrupted, so it runs on a separate thread, and further calls for
/// the same `host` share the running lookup.
std::vector<std::string> resolve_host(const std::string& host, const Deadline& deadline,
                                      const HostLookup& lookup = query_system_resolver);

}  // namespace hashring::redis
