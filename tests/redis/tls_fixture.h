#pragma once

#include <fmt/format.h>

#include <optional>

#include "store_helpers.h"

namespace hashring::test {

/// Creates the certificates "ca", "client" and "untrusted", and starts a TLS server on request.
class TlsFixture : public testing::Test {
 protected:
  TlsFixture() {
    create_certificate("ca", "");
    create_certificate("untrusted", "");
    create_certificate("client", "DNS:client");
  }

  /// Creates `name`.crt and `name`.key. The certificate is self-signed if `subject_alt_name` is
  /// empty, and otherwise signed by "ca".
  void create_certificate(const std::string& name, const std::string& subject_alt_name) {
    ProcessOptions options{.command = {"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                                       "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=" + name,
                                       "-keyout", name + ".key", "-out", name + ".crt"},
                           .working_directory = directory_.get_path()};
    if (!subject_alt_name.empty()) {
      options.command.insert(options.command.end(), {"-CA", "ca.crt", "-CAkey", "ca.key", "-addext",
                                                     "subjectAltName=" + subject_alt_name});
    }
    const ProcessResult result = run_process(options);
    ASSERT_EQ(result.exit_code, 0) << result.stderr_text;
  }

  /// Starts `server_`, which listens on `tls_port_` in addition to its plain TCP port.
  /// `auth_clients` is the value of its option tls-auth-clients.
  void start_server(const std::string& subject_alt_name, const char* auth_clients = "no",
                    std::string_view config = {}) {
    create_certificate("server", subject_alt_name);
    server_.emplace(
        std::vector<std::string>{"--tls-port", std::to_string(tls_port_), "--tls-cert-file",
                                 directory_ / "server.crt", "--tls-key-file",
                                 directory_ / "server.key", "--tls-ca-cert-file",
                                 directory_ / "ca.crt", "--tls-auth-clients", auth_clients},
        config);
    ASSERT_TRUE(wait_until([&] { return is_listening(tls_port_); }, true));
  }

  std::string get_url(const char* host = "127.0.0.1") const {
    return fmt::format("rediss://{}:{}", host, tls_port_);
  }

  TempDirectory directory_;
  std::uint16_t tls_port_ = reserve_free_port();
  std::optional<RedisServer> server_;
  /// Store settings that trust "ca", without a client certificate.
  Settings ca_settings_{{"tls-ca", directory_ / "ca.crt"}};
};

}  // namespace hashring::test
