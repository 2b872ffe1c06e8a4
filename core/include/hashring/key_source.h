#pragma once

#include <hashring/export.h>
#include <cstddef>
#include <cstdint>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace hashring {

/// A compact list of keys and their costs. Order does not matter, and a duplicate key counts once,
/// with its highest cost.
class HASHRING_EXPORT KeyList {
 public:
  static constexpr std::size_t max_keys = 10'000'000;
  static constexpr std::size_t max_key_bytes = 4096;
  static constexpr std::size_t max_total_bytes = std::size_t{1} << 30U;
  static constexpr double max_cost = 1e15;

  /// Appends `key`, which must be non-empty UTF-8 without NUL. `cost` is its load relative to other
  /// keys, from 0 to `max_cost`. Throws `ConfigError` for an invalid argument, or if the list would
  /// exceed one of the maximums above.
  void add(std::string_view key, double cost = 1);

  /// Preallocates memory for `key_count` keys with a total size of `byte_count`.
  void reserve(std::size_t key_count, std::size_t byte_count);

  std::size_t size() const { return end_offsets_.size(); }
  std::size_t bytes() const { return text_.size(); }
  std::string_view operator[](std::size_t index) const {
    const std::uint32_t begin = index == 0 ? 0 : end_offsets_[index - 1];
    return {text_.data() + begin, end_offsets_[index] - begin};
  }

  /// Returns whether any cost differs from 1.
  bool has_costs() const { return !costs_.empty(); }
  float cost(std::size_t index) const { return has_costs() ? costs_[index] : 1; }

  bool operator==(const KeyList&) const = default;

 private:
  std::string text_;
  std::vector<std::uint32_t> end_offsets_;
  std::vector<float> costs_;
};

/// Provides the list of keys. The host calls `read`, and then alternates `wait` and `read`, on a
/// dedicated thread. Both may block, and must return or throw promptly once `stop` is requested.
class KeySource {
 public:
  static constexpr const char* kind = "keys";
  virtual ~KeySource() = default;

  /// Returns the complete list. If the first call throws, the host does not start. If a later call
  /// throws, the host logs a warning and keeps the previous list. An unchanged list moves no key.
  virtual KeyList read(std::stop_token stop) = 0;

  /// Blocks until the list should be read again, and returns true. It is also called after a `read`
  /// that threw. Returns false if the list will never change.
  virtual bool wait(std::stop_token /*stop*/) { return false; }
};

}  // namespace hashring
