#pragma once

#include <hashring/log.h>
#include <hashring/store.h>

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "client/resp.h"

namespace hashring::redis {

/// Decodes one entry of the ring's sorted set. Returns nothing if `member` or `score` is malformed.
std::optional<LegacyReplica> decode_legacy_replica(std::string_view member, std::string_view score,
                                                   StoreTime now);

/// Decodes the entries of the ring's sorted set that do not belong to hashring nodes.
class LegacyReader {
 public:
  explicit LegacyReader(Logger log) : log_(std::move(log)) {}

  /// Decodes `entries`, which alternate between member and score, and returns the replicas sorted
  /// by point. A malformed member or a duplicate point is logged when it first appears.
  std::vector<LegacyReplica> read_replicas(const std::vector<Value>& entries, StoreTime now);

 private:
  void log_new_warnings(std::set<std::string> warnings);

  Logger log_;
  /// The warnings of the previous `read_replicas` call.
  std::set<std::string> previous_warnings_;
};

}  // namespace hashring::redis
