#include "client/connection.h"

#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>

#include <algorithm>

namespace hashring::redis {
namespace {

/// Substrings of the error replies that persist until the configuration changes.
constexpr std::array<std::string_view, 9> permanent_error_patterns{"NOPERM",
                                                                   "WRONGTYPE",
                                                                   "DENIED",
                                                                   "user executing the script",
                                                                   "ACL failure",
                                                                   "unknown command",
                                                                   "DB index is out of range",
                                                                   "not allowed in cluster mode",
                                                                   "cluster support disabled"};

}  // namespace

template <typename Operation>
auto Connection::invoke_with_error_context(Operation operation) {
  try {
    return operation();
  } catch (const StoreError& error) {
    throw StoreError(
        fmt::format("cannot reach Redis at {}: {}", address_.to_string(), error.what()));
  } catch (const ConfigError& error) {
    throw ConfigError(
        fmt::format("cannot use Redis at {}: {}", address_.to_string(), error.what()));
  }
}

Connection::Connection(Address address, const ConnectionOptions& options, const Deadline& deadline)
    : address_(std::move(address)), password_hint_(options.password_hint) {
  invoke_with_error_context([&] { transport_.emplace(address_, options.tls, deadline); });
  authenticate(options, deadline);
  if (options.database != 0) {
    execute_command({"SELECT", std::to_string(options.database)}, deadline);
  }
}

void Connection::authenticate(const ConnectionOptions& options, const Deadline& deadline) {
  const std::optional<std::string> password = options.load_password();
  if (!password && options.user.empty()) {
    return;
  }
  send_command(options.user.empty() ? Command{"AUTH", *password}
                                    : Command{"AUTH", options.user, password.value_or("")},
               deadline);
  const Value reply = receive_reply(deadline);
  if (!reply.is_error()) {
    return;
  }
  // Some error replies echo the command's arguments, which include the password. Only the replies
  // that are known not to are quoted.
  const std::string_view error_code = reply.get_error_code();
  if (error_code == "DENIED" || error_code == "LOADING" || error_code == "BUSY" ||
      reply.bytes.starts_with("ERR max number of clients")) {
    throw_reply_error(reply);
  }
  const std::string server_name = "Redis at " + address_.to_string();
  if (reply.bytes.contains("without any password configured")) {
    throw ConfigError(server_name + " has no password configured, but one was specified");
  }
  throw ConfigError("authentication to " + server_name + " failed: wrong user name or password" +
                    (password ? "" : " (" + password_hint_ + ")"));
}

void Connection::send_command(const Command& command, const Deadline& deadline) {
  write_bytes(encode_command(command), deadline);
}

void Connection::send_pipeline(const std::vector<Command>& commands, const Deadline& deadline) {
  std::string bytes;
  for (const Command& command : commands) {
    bytes += encode_command(command);
  }
  write_bytes(bytes, deadline);
}

void Connection::write_bytes(const std::string& bytes, const Deadline& deadline) {
  invoke_with_error_context([&] {
    if (deadline.is_expired()) {
      throw_timeout_error(deadline);
    }
    try {
      transport_->write(bytes, deadline);
    } catch (const StoreError&) {
      // A server that rejects the client certificate sends a TLS alert and closes the connection.
      // A non-blocking read then throws the alert, which is more specific than the write error.
      fill_input_buffer(Deadline{});
      throw;
    }
  });
}

Value Connection::receive_reply(const Deadline& deadline) {
  receive_deadline_ = deadline;
  return invoke_with_error_context([&] { return reader_.read_reply(); });
}

Value Connection::execute_command(const Command& command, const Deadline& deadline) {
  send_command(command, deadline);
  Value reply = receive_reply(deadline);
  if (reply.is_error()) {
    throw_reply_error(reply);
  }
  return reply;
}

bool Connection::wait_for_input(const Deadline& deadline) {
  return has_buffered_input() ||
         invoke_with_error_context([&] { return fill_input_buffer(deadline); });
}

bool Connection::is_idle() {
  try {
    return !wait_for_input(Deadline{});
  } catch (const StoreError&) {
    return false;
  }
}

bool Connection::fill_input_buffer(const Deadline& deadline) {
  const std::optional<std::size_t> byte_count = transport_->read(input_buffer_, deadline);
  setg(input_buffer_.data(), input_buffer_.data(), input_buffer_.data() + byte_count.value_or(0));
  return byte_count.has_value();
}

Connection::int_type Connection::underflow() {
  if (!fill_input_buffer(receive_deadline_)) {
    throw_timeout_error(receive_deadline_);
  }
  return has_buffered_input() ? traits_type::to_int_type(*gptr()) : traits_type::eof();
}

void Connection::throw_reply_error(const Value& error_reply) const {
  const std::string server_name = "Redis at " + address_.to_string();
  const std::string_view error_code = error_reply.get_error_code();
  // Redis rejects a long command from an unauthenticated client as a protocol error, not as NOAUTH.
  if (error_code == "NOAUTH" || error_reply.bytes.contains("unauthenticated")) {
    throw ConfigError(fmt::format("{} requires a password: {}", server_name, password_hint_));
  }
  if (error_code == "MOVED" || error_code == "ASK" || error_code == "CROSSSLOT") {
    throw ConfigError(server_name + " is part of a Cluster: use redis+cluster://");
  }
  const std::string message = server_name + " returned the error " +
                              quote(error_reply.bytes.substr(0, max_quoted_reply_size));
  if (std::ranges::any_of(permanent_error_patterns, [&](std::string_view pattern) {
        return error_reply.bytes.contains(pattern);
      })) {
    throw ConfigError(message);
  }
  throw StoreError(message);
}

}  // namespace hashring::redis
