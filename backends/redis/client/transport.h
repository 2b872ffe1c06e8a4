#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "client/connection_options.h"
#include "client/deadline.h"
#include "client/url.h"

namespace hashring::redis {

/// A byte stream over TCP, TLS or a Unix socket. It never raises SIGPIPE, and leaves the calling
/// thread's signal mask and pending signals unchanged.
///
/// On failure, a method throws `StoreError`, or `ConfigError` for a TLS misconfiguration. The
/// message contains the cause but not the address. After a failure or a stop request, the transport
/// must be discarded.
class Transport {
 public:
  /// Connects to `address`, with TLS if `tls_files` is set.
  Transport(const Address& address, const std::optional<TlsFiles>& tls_files,
            const Deadline& deadline);
  ~Transport();
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;

  /// Writes all of `bytes`.
  void write(std::string_view bytes, const Deadline& deadline);
  /// Returns the number of bytes read, which is 0 at the end of the stream. Returns nothing if
  /// `deadline` expires first.
  std::optional<std::size_t> read(std::span<char> buffer, const Deadline& deadline);

 private:
  class Socket;
  std::unique_ptr<Socket> socket_;
};

/// Throws a `StoreError` that states whether `deadline` timed out or was cancelled.
[[noreturn]] void throw_timeout_error(const Deadline& deadline);

}  // namespace hashring::redis
