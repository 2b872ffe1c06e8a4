#pragma once

// Encodes a ring's state file: a checkpoint, and then one line for each transaction. docs/format.md
// describes the format. Each decoder throws `StoreError` for malformed text.

#include <hashring/store_state.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace hashring::local {

/// The offset of the four bytes that writers change to wake the watchers.
inline constexpr std::size_t wake_word_offset = 4;

struct Checkpoint {
  /// The store time minus the boot clock's time. It is constant during a boot, so the store's clock
  /// never jumps.
  Duration clock_offset{};
  /// A transaction that could reach this revision seals the file.
  Revision revision_limit = 0;
  StoreState state{};
};

struct LoggedTransaction {
  ServerInfo server;
  Transaction transaction;
};

std::string encode_checkpoint(const Checkpoint& checkpoint);
/// Decodes the checkpoint at the front of `text`, and removes it from `text`.
Checkpoint consume_checkpoint(std::string_view& text);

/// Returns one line with a newline at each end, so that it cannot be joined to a preceding
/// truncated line.
std::string encode_transaction(const ServerInfo& server, const Transaction& transaction);
/// Returns `std::nullopt` if `line` is empty, or was truncated by a crash or a full disk.
std::optional<LoggedTransaction> decode_transaction(std::string_view line);

}  // namespace hashring::local
