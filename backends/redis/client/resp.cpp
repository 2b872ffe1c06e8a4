#include "client/resp.h"

#include <Poco/Redis/Array.h>
#include <Poco/Redis/RedisStream.h>
#include <fmt/format.h>
#include <hashring/errors.h>

#include <algorithm>
#include <array>

#include "util/text.h"

namespace hashring::redis {
namespace {

/// The length in an array header is untrusted, so a larger array grows only as its elements arrive.
constexpr std::size_t max_reserved_elements = 16;

void check_kind(const Value& value, Value::Kind expected_kind) {
  if (value.kind != expected_kind) {
    throw StoreError("Redis sent a reply of an unexpected type");
  }
}

[[noreturn]] void throw_protocol_error() {
  throw StoreError("the reply does not follow the Redis protocol");
}

[[noreturn]] void throw_reply_too_large() {
  throw StoreError(
      fmt::format("the reply exceeds the limit of {} MiB, {} values or {} nesting levels",
                  max_reply_bytes >> 20U, max_reply_values, max_reply_depth));
}

/// Subtracts `amount` from `budget`, and returns `amount`. Throws `StoreError` if `amount` is
/// negative or exceeds `budget`.
std::size_t consume_budget(std::size_t& budget, std::int64_t amount) {
  if (amount < 0) {
    throw_protocol_error();
  }
  const auto size = static_cast<std::size_t>(amount);
  if (size > budget) {
    throw_reply_too_large();
  }
  budget -= size;
  return size;
}

}  // namespace

std::string_view Value::get_error_code() const {
  return is_error() ? std::string_view(bytes).substr(0, bytes.find(' ')) : std::string_view();
}

std::int64_t Value::get_integer() const {
  check_kind(*this, Kind::integer);
  return integer;
}

const std::string& Value::get_string() const {
  check_kind(*this, Kind::string);
  return bytes;
}

const std::vector<Value>& Value::get_array() const {
  check_kind(*this, Kind::array);
  return elements;
}

const Value& Value::at(std::size_t index) const {
  if (index >= get_array().size()) {
    throw StoreError(fmt::format("Redis sent an array of {} elements; expected at least {}",
                                 elements.size(), index + 1));
  }
  return elements[index];
}

std::string encode_command(const Command& command) {
  return Poco::Redis::Array().add(command).toString();
}

// Poco's reply types allocate whatever length a header declares, and have no nesting limit. This
// parser therefore reads Poco's stream one value at a time, and checks each length first.
class ReplyReader::Parser {
 public:
  explicit Parser(std::streambuf& source) : input_(unused_socket_) {
    static_cast<std::istream&>(input_).rdbuf(&source);
    input_.exceptions(std::ios::badbit | std::ios::failbit | std::ios::eofbit);
  }

  Value read_reply() {
    byte_budget_ = max_reply_bytes;
    value_budget_ = max_reply_values;
    try {
      return read_value(1);
    } catch (const std::ios::failure&) {
      if (!input_.eof()) {
        throw_protocol_error();
      }
      throw StoreError("the connection was closed");
    }
  }

 private:
  Value read_value(std::size_t depth) {
    switch (input_.get()) {
      case '+':
        return {.kind = Value::Kind::string, .bytes = std::string(read_line())};
      case '-':
        return {.kind = Value::Kind::error, .bytes = std::string(read_line())};
      case ':':
        return {.kind = Value::Kind::integer, .integer = read_integer()};
      case '$':
        return read_bulk_string();
      case '*':
        return read_array(depth);
      default:
        throw_protocol_error();
    }
  }

  /// Returns the next line without its CRLF. The result is valid until the next call.
  std::string_view read_line() {
    static_cast<std::istream&>(input_).getline(line_buffer_.data(), std::ssize(line_buffer_));
    const std::string_view line(line_buffer_.data(),
                                consume_budget(byte_budget_, input_.gcount()) - 1);
    if (!line.ends_with('\r')) {
      throw_protocol_error();
    }
    return line.substr(0, line.size() - 1);
  }

  std::int64_t read_integer() {
    const auto integer = parse_number<std::int64_t>(read_line());
    if (!integer) {
      throw_protocol_error();
    }
    return *integer;
  }

  Value read_bulk_string() {
    const std::int64_t length = read_integer();
    if (length == -1) {
      return {};
    }
    Value value{.kind = Value::Kind::string,
                .bytes = std::string(consume_budget(byte_budget_, length), '\0')};
    input_.read(value.bytes.data(), length);
    if (!read_line().empty()) {
      throw_protocol_error();
    }
    return value;
  }

  Value read_array(std::size_t depth) {
    const std::int64_t length = read_integer();
    if (length == -1) {
      return {};
    }
    if (depth > max_reply_depth) {
      throw_reply_too_large();
    }
    Value value{.kind = Value::Kind::array};
    const std::size_t element_count = consume_budget(value_budget_, length);
    value.elements.reserve(std::min(element_count, max_reserved_elements));
    for (std::size_t index = 0; index < element_count; ++index) {
      value.elements.push_back(read_value(depth + 1));
    }
    return value;
  }

  /// The constructor of `input_` requires a socket, but the stream reads from `source` instead.
  Poco::Net::StreamSocket unused_socket_;
  Poco::Redis::RedisInputStream input_;
  std::array<char, 4096> line_buffer_{};
  /// How many more bytes and values the current reply may contain.
  std::size_t byte_budget_ = 0;
  std::size_t value_budget_ = 0;
};

ReplyReader::ReplyReader(std::streambuf& source) : parser_(std::make_unique<Parser>(source)) {}
ReplyReader::~ReplyReader() = default;

Value ReplyReader::read_reply() { return parser_->read_reply(); }

}  // namespace hashring::redis
