#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hashring::bench {

/// Key formats that are common in applications.
enum class KeyFormat : std::uint8_t { short_id, account, uuid, long_text };
inline constexpr std::array key_formats{KeyFormat::short_id, KeyFormat::account, KeyFormat::uuid,
                                        KeyFormat::long_text};

/// Returns the name of `format` for row labels.
std::string_view get_format_name(KeyFormat format);

/// Returns `key_count` distinct keys. The result is deterministic.
std::vector<std::string> make_keys(KeyFormat format, std::size_t key_count);

}  // namespace hashring::bench
