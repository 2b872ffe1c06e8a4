// Tests certificate verification, client certificates, and TLS with each topology.

#include <fmt/format.h>

#include "test_support/fault_proxy.h"
#include "tls_fixture.h"

namespace hashring::test {
namespace {

class TlsTest : public TlsFixture {
 protected:
  Settings make_client_settings(const std::string& certificate_name,
                                const std::string& key_name) const {
    return {{"tls-ca", directory_ / "ca.crt"},
            {"tls-cert", directory_ / (certificate_name + ".crt")},
            {"tls-key", directory_ / (key_name + ".key")}};
  }
};

TEST_F(TlsTest, VerifiesCertificateChainAndHostName) {
  start_server("DNS:localhost");
  EXPECT_TRUE(can_join_and_leave(get_url("localhost"), ca_settings_));
  EXPECT_THAT(get_config_error(get_url(), ca_settings_),
              HasSubstr("does not match the host \"127.0.0.1\""));
  EXPECT_THAT(get_config_error(get_url("localhost")), HasSubstr("trusted CA"));
  EXPECT_THAT(get_config_error(get_url("localhost"), {{"tls-ca", directory_ / "untrusted.crt"}}),
              HasSubstr("trusted CA"));
}

TEST_F(TlsTest, VerifiesHostNameAfterSlowHandshake) {
  start_server("IP:127.0.0.1");
  FaultProxy proxy(tls_port_);
  tls_port_ = proxy.get_port();
  EXPECT_TRUE(can_join_and_leave(get_url(), ca_settings_));
  proxy.set_delay(100ms);
  EXPECT_THAT(get_config_error(get_url("localhost"), ca_settings_),
              HasSubstr("does not match the host \"localhost\""));
}

TEST_F(TlsTest, AuthenticatesWithClientCertificate) {
  start_server("IP:127.0.0.1", "yes");
  EXPECT_TRUE(can_join_and_leave(get_url(), make_client_settings("client", "client")));
  EXPECT_THAT(get_config_error(get_url(), ca_settings_), HasSubstr("client certificate"));
  EXPECT_THAT(get_config_error(get_url(), make_client_settings("untrusted", "untrusted")),
              HasSubstr("client certificate"));
}

TEST_F(TlsTest, ConnectsToCluster) {
  start_server("IP:127.0.0.1", "no",
               "cluster-enabled yes\ntls-cluster yes\ncluster-require-full-coverage no");
  server_->run_cli({"CLUSTER", "ADDSLOTS", server_->run_cli({"CLUSTER", "KEYSLOT", "ring"})});
  ASSERT_TRUE(wait_for_reply(*server_, {"EXISTS", "ring"}, "0"));
  EXPECT_TRUE(
      can_join_and_leave(fmt::format("rediss+cluster://127.0.0.1:{}", tls_port_), ca_settings_));
}

TEST_F(TlsTest, ConnectsToPrimaryThroughSentinel) {
  start_server("IP:127.0.0.1");
  const std::string sentinel_port = std::to_string(reserve_free_port());
  const RedisServer sentinel(
      {"--sentinel", "--tls-port", sentinel_port, "--tls-cert-file", directory_ / "server.crt",
       "--tls-key-file", directory_ / "server.key", "--tls-auth-clients", "no"},
      fmt::format("sentinel monitor main 127.0.0.1 {} 1", tls_port_));
  ASSERT_TRUE(wait_for_reply(sentinel, {"PING"}, "PONG"));
  EXPECT_TRUE(
      can_join_and_leave("rediss+sentinel://127.0.0.1:" + sentinel_port + "/main/1", ca_settings_));
}

TEST_F(TlsTest, ReportsInvalidOrMissingFile) {
  EXPECT_THAT(get_config_error(get_url(), make_client_settings("client", "untrusted")),
              HasSubstr("key"));
  EXPECT_THAT(get_config_error(get_url(), make_client_settings("missing", "client")),
              HasSubstr("missing.crt"));
  EXPECT_THAT(get_config_error(get_url(), {{"tls-ca", directory_.write_file("invalid.pem", "x")}}),
              HasSubstr("invalid.pem"));
}

}  // namespace
}  // namespace hashring::test
