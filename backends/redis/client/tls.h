#pragma once

#include <string>

#include "client/connection_options.h"

namespace Poco::Net {
class SecureStreamSocket;
class StreamSocket;
}  // namespace Poco::Net

namespace hashring::redis {

/// Throws `ConfigError` if one of `files` is unreadable or invalid.
void validate_tls_files(const TlsFiles& files);

/// Attaches a TLS session to `socket`, which must be connected and non-blocking. It does no I/O:
/// the caller must complete the handshake, which verifies the certificate chain.
Poco::Net::SecureStreamSocket attach_tls(const Poco::Net::StreamSocket& socket,
                                         const std::string& host, const TlsFiles& files);

/// Returns whether the peer's certificate matches `host`, which is a name or an IP address.
bool has_certificate_for_host(const Poco::Net::SecureStreamSocket& socket, const std::string& host);

}  // namespace hashring::redis
