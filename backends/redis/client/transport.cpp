#include "client/transport.h"

#include <Poco/Net/NetException.h>
#include <Poco/Net/SSLException.h>
#include <Poco/Net/SecureStreamSocket.h>
#include <Poco/Net/StreamSocketImpl.h>
#include <hashring/errors.h>
#include <hashring/log.h>
#include <openssl/err.h>
#include <poll.h>

#include <algorithm>
#include <system_error>

#include "client/resolver.h"
#include "client/tls.h"
#include "util/signal_mask.h"

namespace hashring::redis {
namespace {

using Poco::Net::SecureStreamSocket;
using Poco::Net::SocketAddress;

[[noreturn]] void throw_errno_error(int error_number) {
  throw StoreError(std::generic_category().message(error_number));
}

/// Throws the `ConfigError` or `StoreError` that corresponds to `error`.
[[noreturn]] void throw_translated_error(const Poco::Exception& error) {
  const std::string& message = error.message();
  if (message.contains("certificate verify failed")) {
    throw ConfigError(
        "the server's certificate has expired or is not signed by a trusted CA (see tls-ca)");
  }
  if (message.contains("alert") &&
      (message.contains("certificate") || message.contains("unknown ca"))) {
    throw ConfigError(
        "the server requires a trusted client certificate (see tls-cert and tls-key)");
  }
  if (message.contains("wrong version number")) {
    throw ConfigError("the server does not use TLS on this port");
  }
  if (error.code() > 0) {
    throw_errno_error(error.code());
  }
  throw StoreError(error.displayText());
}

}  // namespace

/// A non-blocking socket that waits with `poll`. Poco's timeouts cannot enforce a deadline, because
/// they apply to each system call separately. Every TLS operation holds a `SigpipeGuard`, because
/// OpenSSL writes without MSG_NOSIGNAL, also during a handshake, a read or a shutdown.
class Transport::Socket {
 public:
  Socket(const SocketAddress& address, const Deadline& deadline)
      : plain_socket_(create_socket(address)) {
    plain_socket_.connectNB(address);
    if (!wait_for_events(POLLOUT, deadline)) {
      throw_timeout_error(deadline);
    }
    if (const int error_number = plain_socket_.impl()->socketError(); error_number != 0) {
      throw_errno_error(error_number);
    }
    if (address.family() != SocketAddress::UNIX_LOCAL) {
      plain_socket_.setNoDelay(true);
    }
  }

  ~Socket() {
    if (tls_socket_) {
      const SigpipeGuard sigpipe_guard;
      tls_socket_.reset();
      ::ERR_clear_error();
    }
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  /// Performs the TLS handshake, and verifies that the server's certificate matches `host`.
  void start_tls(const std::string& host, const TlsFiles& files, const Deadline& deadline) {
    tls_socket_.emplace(attach_tls(plain_socket_, host, files));
    const auto handshake_result =
        retry_until_ready(POLLIN, deadline, [&] { return tls_socket_->completeHandshake(); });
    if (handshake_result.value_or(0) == 0) {
      throw StoreError("the TLS handshake got no response: check that the port uses TLS");
    }
    if (!has_certificate_for_host(*tls_socket_, host)) {
      throw ConfigError("the server's certificate does not match the host " + quote(host));
    }
  }

  /// Sends a prefix of `bytes`, and returns its size. Returns nothing if `deadline` expires.
  std::optional<std::size_t> send_bytes(std::string_view bytes, const Deadline& deadline) {
    const int size = static_cast<int>(std::min(bytes.size(), std::size_t{1} << 20U));
    return retry_until_ready(POLLOUT, deadline, [&] {
      try {
        return get_active_socket().impl()->sendBytes(bytes.data(), size, MSG_NOSIGNAL);
      } catch (const Poco::IOException& error) {
        if (error.code() != EAGAIN) {
          throw;
        }
        return -1;
      }
    });
  }

  std::optional<std::size_t> receive_bytes(std::span<char> buffer, const Deadline& deadline) {
    // The reply has seldom arrived yet, so polling first saves a system call. With TLS, the read
    // must come first, because OpenSSL may have buffered input.
    if (!tls_socket_ && !deadline.is_expired() && !wait_for_events(POLLIN, deadline)) {
      return std::nullopt;
    }
    return retry_until_ready(POLLIN, deadline, [&] {
      return get_active_socket().receiveBytes(buffer.data(), static_cast<int>(buffer.size()));
    });
  }

 private:
  /// Poco does not set SOCK_CLOEXEC, so child processes would inherit a socket that it creates.
  static Poco::Net::SocketImpl* create_socket(const SocketAddress& address) {
    const int descriptor = ::socket(address.af(), SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) {
      throw_errno_error(errno);
    }
    return new Poco::Net::StreamSocketImpl(descriptor);
  }

  Poco::Net::StreamSocket& get_active_socket() {
    return tls_socket_ ? *tls_socket_ : plain_socket_;
  }

  /// Invokes `operation` and returns its result. While that is negative, which means that it would
  /// block, waits for the `poll` flags in `events` and retries. Returns nothing on a timeout.
  template <typename Operation>
  std::optional<std::size_t> retry_until_ready(short events, const Deadline& deadline,
                                               Operation operation) {
    while (true) {
      const int result = tls_socket_ ? invoke_tls_operation(operation) : operation();
      if (result >= 0) {
        return static_cast<std::size_t>(result);
      }
      if (tls_socket_) {
        events = result == SecureStreamSocket::ERR_SSL_WANT_WRITE ? POLLOUT : POLLIN;
      }
      if (!wait_for_events(events, deadline)) {
        return std::nullopt;
      }
    }
  }

  template <typename Operation>
  static int invoke_tls_operation(Operation operation) {
    const SigpipeGuard sigpipe_guard;
    // OpenSSL's error queue is per thread, so it may hold an error of another connection.
    ::ERR_clear_error();
    return operation();
  }

  /// Returns whether the socket became ready for `events` before a timeout or a stop request.
  bool wait_for_events(short events, const Deadline& operation_deadline) {
    const Deadline deadline = operation_deadline.make_wait_deadline();
    pollfd poll_entry{plain_socket_.impl()->sockfd(), events, 0};
    // A shutdown interrupts the poll, even during a connect, and needs no second descriptor.
    const std::stop_callback on_stop(deadline.stop,
                                     [fd = poll_entry.fd] { ::shutdown(fd, SHUT_RDWR); });
    while (!deadline.is_expired()) {
      const auto remaining_ms =
          std::chrono::ceil<std::chrono::milliseconds>(deadline.get_remaining_time()).count();
      const auto timeout_ms = static_cast<int>(std::clamp<std::int64_t>(remaining_ms, 0, 60'000));
      if (::poll(&poll_entry, 1, timeout_ms) > 0) {
        return !deadline.stop.stop_requested();
      }
    }
    return false;
  }

  Poco::Net::StreamSocket plain_socket_;
  std::optional<SecureStreamSocket> tls_socket_;
};

Transport::Transport(const Address& address, const std::optional<TlsFiles>& tls_files,
                     const Deadline& deadline) {
  const std::vector<std::string> hosts =
      address.is_unix_socket() ? std::vector{address.host} : resolve_host(address.host, deadline);
  // Tries each address in order. Only the error of the last one is reported.
  for (std::size_t index = 0; !socket_; ++index) {
    const std::size_t remaining_attempts = hosts.size() - index;
    try {
      socket_ = std::make_unique<Socket>(
          address.is_unix_socket()
              ? SocketAddress(SocketAddress::UNIX_LOCAL, hosts[index])
              : SocketAddress(Poco::Net::IPAddress(hosts[index]), address.port),
          deadline.make_attempt_deadline(remaining_attempts));
    } catch (const Poco::Exception& error) {
      if (remaining_attempts == 1) {
        throw_translated_error(error);
      }
    } catch (const StoreError&) {
      if (remaining_attempts == 1) {
        throw;
      }
    }
  }
  try {
    if (tls_files) {
      socket_->start_tls(address.host, *tls_files, deadline);
    }
  } catch (const Poco::Exception& error) {
    throw_translated_error(error);
  }
}

Transport::~Transport() = default;

void Transport::write(std::string_view bytes, const Deadline& deadline) {
  try {
    while (!bytes.empty()) {
      const auto sent_size = socket_->send_bytes(bytes, deadline);
      if (!sent_size) {
        throw_timeout_error(deadline);
      }
      if (*sent_size == 0) {
        throw_errno_error(EPIPE);
      }
      bytes.remove_prefix(*sent_size);
    }
  } catch (const Poco::Exception& error) {
    throw_translated_error(error);
  }
}

std::optional<std::size_t> Transport::read(std::span<char> buffer, const Deadline& deadline) {
  try {
    return socket_->receive_bytes(buffer, deadline);
  } catch (const Poco::Exception& error) {
    throw_translated_error(error);
  }
}

void throw_timeout_error(const Deadline& deadline) {
  throw StoreError(deadline.stop.stop_requested() ? "the operation was cancelled" : "timed out");
}

}  // namespace hashring::redis
