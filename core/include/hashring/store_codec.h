#pragma once

// The text form of deltas that the shipped stores use. docs/format.md describes it.

#include <hashring/export.h>
#include <hashring/store.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace hashring {

/// Returns a header line and one line for each change, without a final newline.
HASHRING_EXPORT std::string encode_delta(const Delta& delta);

/// Returns the lines that follow the header in the delta of `writes`, each preceded by a newline.
HASHRING_EXPORT std::string encode_writes(std::span<const Write> writes);

/// Throws `StoreError` if `text` is malformed.
HASHRING_EXPORT Delta decode_delta(std::string_view text);

/// Throws `ConfigError` if `oldest_reader`, a format version, is above `store_format`.
HASHRING_EXPORT void check_format(std::uint64_t oldest_reader);

/// Throws the `MigrationPending` error for a format 1 ring whose last lease ends in
/// `remaining_time`.
[[noreturn]] HASHRING_EXPORT void throw_migration_pending(Duration remaining_time);

}  // namespace hashring
