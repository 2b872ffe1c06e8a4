#pragma once

// Encodes commands and parses replies in RESP2, the Redis wire protocol.

#include <cstdint>
#include <memory>
#include <streambuf>
#include <string>
#include <string_view>
#include <vector>

namespace hashring::redis {

/// A command name followed by its arguments.
using Command = std::vector<std::string>;

/// A reply that exceeds any of these is rejected. A ring of 1,000 nodes takes about 2 MB.
inline constexpr std::size_t max_reply_bytes = std::size_t{64} << 20U;
inline constexpr std::size_t max_reply_values = std::size_t{1} << 20U;
inline constexpr std::size_t max_reply_depth = 8;

/// A reply, or an element of an array reply.
struct Value {
  enum class Kind : std::uint8_t { null, integer, string, error, array };

  Kind kind = Kind::null;
  std::int64_t integer = 0;
  /// The content of a string, or the message of an error.
  std::string bytes{};
  std::vector<Value> elements{};

  bool is_error() const { return kind == Kind::error; }
  /// Returns the first word of an error, such as `MOVED`, or an empty string for any other kind.
  std::string_view get_error_code() const;

  /// Each accessor throws `StoreError` if the value is of another kind.
  std::int64_t get_integer() const;
  const std::string& get_string() const;
  const std::vector<Value>& get_array() const;
  /// Also throws `StoreError` if `index` is out of range.
  const Value& at(std::size_t index) const;
};

std::string encode_command(const Command& command);

/// Parses replies from a byte stream.
class ReplyReader {
 public:
  explicit ReplyReader(std::streambuf& source);
  ~ReplyReader();
  ReplyReader(const ReplyReader&) = delete;
  ReplyReader& operator=(const ReplyReader&) = delete;

  /// Throws `StoreError` if the reply is truncated, malformed or too large, and propagates the
  /// exceptions of `source`. After any exception, the reader must be discarded.
  Value read_reply();

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace hashring::redis
