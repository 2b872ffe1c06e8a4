#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/key_source.h>
#include <hashring/log.h>

#include <algorithm>

#include "util/utf8.h"

namespace hashring {
namespace {

// A key must be UTF-8 without NUL bytes, because work plugins pass it unchanged in JSON strings,
// command-line arguments and environment variables.
void validate_key(std::string_view key) {
  if (key.empty()) {
    throw ConfigError("a key is empty");
  }
  if (key.size() > KeyList::max_key_bytes) {
    throw ConfigError(fmt::format("the key that begins with {} has {} bytes, and the limit is {}",
                                  quote(key.substr(0, 32)), key.size(), KeyList::max_key_bytes));
  }
  // The fast path accepts ASCII without NUL.
  if (std::ranges::all_of(key, [](char c) { return static_cast<signed char>(c) > 0; })) {
    return;
  }
  if (key.contains('\0')) {
    throw ConfigError(fmt::format("the key {} contains a NUL byte", quote(key.substr(0, 64))));
  }
  if (!is_valid_utf8(key)) {
    throw ConfigError(fmt::format("the key {} is not UTF-8", quote(key.substr(0, 64))));
  }
}

}  // namespace

void KeyList::add(std::string_view key, double cost) {
  validate_key(key);
  // Both comparisons are false for NaN.
  if (const bool is_in_range = cost >= 0 && cost <= max_cost; !is_in_range) {
    throw ConfigError(
        fmt::format("the cost of {} must be from 0 to {:g}, not {}", quote(key), max_cost, cost));
  }
  if (size() == max_keys) {
    throw ConfigError(fmt::format("the number of keys exceeds the limit of {}", max_keys));
  }
  if (text_.size() + key.size() > max_total_bytes) {
    throw ConfigError("the total size of the keys exceeds the limit of 1 GiB");
  }
  if (cost != 1 || has_costs()) {
    costs_.resize(size(), 1);
    costs_.push_back(static_cast<float>(cost));
  }
  text_.append(key);
  end_offsets_.push_back(static_cast<std::uint32_t>(text_.size()));
}

void KeyList::reserve(std::size_t key_count, std::size_t byte_count) {
  end_offsets_.reserve(std::min(key_count, max_keys));
  text_.reserve(std::min(byte_count, max_total_bytes));
}

}  // namespace hashring
