#pragma once

#include <array>
#include <optional>
#include <streambuf>

#include "client/connection_options.h"
#include "client/deadline.h"
#include "client/resp.h"
#include "client/transport.h"

namespace hashring::redis {

/// How many bytes of an error reply an exception message includes.
inline constexpr std::size_t max_quoted_reply_size = 300;

/// An authenticated connection to one server. Not thread-safe. On failure, a method throws
/// `StoreError` or `ConfigError` with the server's address, and the connection must be discarded.
class Connection : private std::streambuf {
 public:
  /// Connects, authenticates and selects the database.
  Connection(Address address, const ConnectionOptions& options, const Deadline& deadline);

  const Address& get_address() const { return address_; }

  void send_command(const Command& command, const Deadline& deadline);
  /// Sends all `commands` in one write.
  void send_pipeline(const std::vector<Command>& commands, const Deadline& deadline);
  /// Returns the next complete reply, which may be an error reply.
  Value receive_reply(const Deadline& deadline);
  /// Sends `command` and returns its reply. Throws if that is an error reply.
  Value execute_command(const Command& command, const Deadline& deadline);

  bool has_buffered_input() const { return gptr() != egptr(); }
  /// Returns whether input or the end of the stream arrived before `deadline`.
  bool wait_for_input(const Deadline& deadline);
  /// Returns false if the server has closed the connection or sent unsolicited data. Never blocks.
  bool is_idle();

  /// Throws `ConfigError` if `error_reply` is permanent, and `StoreError` if a retry may succeed.
  [[noreturn]] void throw_reply_error(const Value& error_reply) const;

 private:
  int_type underflow() override;
  void authenticate(const ConnectionOptions& options, const Deadline& deadline);
  void write_bytes(const std::string& bytes, const Deadline& deadline);
  /// Replaces the content of `input_buffer_` with new input. Returns false if `deadline` expires.
  bool fill_input_buffer(const Deadline& deadline);
  /// Invokes `operation`, and adds the server's address to the message of any error that it throws.
  template <typename Operation>
  auto invoke_with_error_context(Operation operation);

  Address address_;
  std::string password_hint_;
  std::optional<Transport> transport_;
  ReplyReader reader_{*this};
  /// The deadline of the current `receive_reply` call, for `underflow`.
  Deadline receive_deadline_;
  std::array<char, 16384> input_buffer_{};
};

}  // namespace hashring::redis
