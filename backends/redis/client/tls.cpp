#include "client/tls.h"

#include <Poco/Net/Context.h>
#include <Poco/Net/SecureStreamSocket.h>
#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <vector>

namespace hashring::redis {
namespace {

using Poco::Net::Context;
using ModificationTimes = std::vector<std::filesystem::file_time_type>;

ModificationTimes get_modification_times(const TlsFiles& files) {
  ModificationTimes times;
  for (const auto& [setting_name, path] : {std::pair{"tls-ca", files.ca_path},
                                           {"tls-cert", files.certificate_path},
                                           {"tls-key", files.key_path}}) {
    std::error_code error;
    times.push_back(std::filesystem::last_write_time(path, error));
    if (error && !path.empty()) {
      throw ConfigError(
          fmt::format("cannot use {} {}: {}", setting_name, quote(path), error.message()));
    }
  }
  return times;
}

Context::Ptr make_context(const TlsFiles& files) {
  Context::Params params;
  params.caLocation = files.ca_path;
  params.loadDefaultCAs = files.ca_path.empty();
  params.certificateFile = files.certificate_path;
  params.privateKeyFile = files.key_path;
  params.verificationMode = Context::VERIFY_STRICT;
  params.cipherList = "DEFAULT";
  params.dhUse2048Bits = true;
  try {
    Context::Ptr context(new Context(Context::TLS_CLIENT_USE, params));
    context->requireMinimumProtocol(Context::PROTO_TLSV1_2);
    // Removes Poco's callback, through which the application's global certificate handler could
    // accept an invalid certificate.
    ::SSL_CTX_set_verify(context->sslContext(), SSL_VERIFY_PEER, nullptr);
    if (!files.key_path.empty() && ::SSL_CTX_check_private_key(context->sslContext()) != 1) {
      ::ERR_clear_error();
      throw ConfigError("the private key in tls-key does not match the certificate in tls-cert");
    }
    return context;
  } catch (const Poco::Exception& error) {
    throw ConfigError("cannot use the TLS files: " + error.message());
  }
}

/// Returns the cached context for `files`, and reloads it if a file was modified. The nodes of a
/// process share it, because a context with the system's CAs takes a megabyte of memory.
Context::Ptr get_shared_context(const TlsFiles& files) {
  struct Cache {
    std::mutex mutex;
    std::map<TlsFiles, std::pair<ModificationTimes, Context::Ptr>> contexts;
  };
  // Never destroyed, because a node may still reconnect while the process exits.
  static Cache& cache = *new Cache;
  const ModificationTimes times = get_modification_times(files);
  const std::scoped_lock lock(cache.mutex);
  auto& [loaded_times, context] = cache.contexts[files];
  if (loaded_times != times) {
    context = make_context(files);
    loaded_times = times;
  }
  return context;
}

bool is_ip_address(const std::string& host) {
  Poco::Net::IPAddress ignored;
  return Poco::Net::IPAddress::tryParse(host, ignored);
}

}  // namespace

void validate_tls_files(const TlsFiles& files) { get_shared_context(files); }

Poco::Net::SecureStreamSocket attach_tls(const Poco::Net::StreamSocket& socket,
                                         const std::string& host, const TlsFiles& files) {
  return Poco::Net::SecureStreamSocket::attach(socket, is_ip_address(host) ? "" : host,
                                               get_shared_context(files));
}

// Uses OpenSSL directly, because Poco's check ignores the certificate's IP addresses and relies on
// DNS instead.
bool has_certificate_for_host(const Poco::Net::SecureStreamSocket& socket,
                              const std::string& host) {
  const Poco::Net::X509Certificate peer_certificate = socket.peerCertificate();
  auto* certificate = const_cast<X509*>(peer_certificate.certificate());
  return (is_ip_address(host)
              ? ::X509_check_ip_asc(certificate, host.c_str(), 0)
              : ::X509_check_host(certificate, host.data(), host.size(),
                                  X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, nullptr)) == 1;
}

}  // namespace hashring::redis
