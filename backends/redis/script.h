#pragma once

// Encodes the arguments of the scripts in lua/, and decodes their replies.

#include <hashring/store.h>

#include <cstddef>

#include "client/resp.h"
#include "legacy.h"
#include "redis_keys.h"

namespace hashring::redis {

/// The number of deltas that the store retains. A recovery writes one delta for each member.
inline constexpr std::size_t max_log_size = 4096;

struct ScriptOptions {
  /// False for `read_changes`, which uses only the transaction's query.
  bool is_commit = false;
  /// Sends the source with EVAL instead of the digest, for a server that has not cached it.
  bool send_source = false;
  /// Makes the script check the user's ACL permissions before it does anything else.
  bool check_permissions = false;
};

/// Returns the command that runs the store script. If the ring's format version is not
/// `store_format`, the reply is that version as an integer.
Command make_store_command(const RedisKeys& keys, const Transaction& transaction,
                           const ScriptOptions& options);

/// Throws `StoreError` if `reply` is malformed.
CommitResult decode_store_reply(const Value& reply, LegacyReader& legacy_reader);

/// Returns the command that migrates a ring from format 1. Unless `allow_writes` is true, the
/// script only checks for live members.
Command make_migration_command(const RedisKeys& keys, bool allow_writes);

}  // namespace hashring::redis
