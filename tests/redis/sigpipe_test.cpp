// Store calls can run on an application's thread, so a write to a closed connection must neither
// raise SIGPIPE nor change that thread's signal state.

#include <csignal>

#include "client/transport.h"
#include "test_support/fault_proxy.h"
#include "tls_fixture.h"
#include "util/signal_mask.h"

namespace hashring::test {
namespace {

enum class SigpipeState : std::uint8_t { unblocked, blocked, pending };

sigset_t make_sigpipe_set() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGPIPE);
  return signals;
}

SigpipeState get_sigpipe_state() {
  sigset_t signals;
  ::pthread_sigmask(SIG_SETMASK, nullptr, &signals);
  if (::sigismember(&signals, SIGPIPE) == 0) {
    return SigpipeState::unblocked;
  }
  ::sigpending(&signals);
  return ::sigismember(&signals, SIGPIPE) == 0 ? SigpipeState::blocked : SigpipeState::pending;
}

/// Poco blocks SIGPIPE when the test executable starts, so each test sets the state explicitly. The
/// action is the default one, so a delivered SIGPIPE terminates the test.
class SigpipeTest : public TlsFixture, public testing::WithParamInterface<SigpipeState> {
 protected:
  void SetUp() override {
    start_server("IP:127.0.0.1");
    proxy_.emplace(tls_port_);
    ASSERT_NE(std::signal(SIGPIPE, SIG_DFL), SIG_ERR);
    ::pthread_sigmask(GetParam() == SigpipeState::unblocked ? SIG_UNBLOCK : SIG_BLOCK,
                      &sigpipe_set_, nullptr);
    if (GetParam() == SigpipeState::pending) {
      ASSERT_EQ(std::raise(SIGPIPE), 0);
    }
    ASSERT_EQ(get_sigpipe_state(), GetParam());
  }

  void TearDown() override {
    EXPECT_EQ(get_sigpipe_state(), GetParam());
    const timespec zero_timeout{};
    ::sigtimedwait(&sigpipe_set_, nullptr, &zero_timeout);
  }

  /// Returns a transport that has completed one round trip. The server then has no unread input, so
  /// killing it closes the connection with FIN, after which writes fail with EPIPE.
  std::unique_ptr<redis::Transport> open_transport(bool use_tls) {
    auto transport = std::make_unique<redis::Transport>(
        redis::Address{"127.0.0.1", use_tls ? tls_port_ : server_->get_port()},
        use_tls ? std::optional(redis::TlsFiles{.ca_path = directory_ / "ca.crt"}) : std::nullopt,
        deadline_);
    transport->write("PING\r\n", deadline_);
    EXPECT_EQ(transport->read(buffer_, deadline_), std::string_view("+PONG\r\n").size());
    return transport;
  }

  void expect_broken_pipe_after_server_exit(bool use_tls) {
    const auto transport = open_transport(use_tls);
    server_->kill();
    // The first write succeeds, and makes the peer's kernel reset the connection.
    const auto get_write_error = [&] {
      return get_error_message<StoreError>([&] { transport->write("PING\r\n", deadline_); });
    };
    EXPECT_TRUE(wait_until(get_write_error, HasSubstr("Broken pipe")));
  }

  const SignalMaskGuard mask_guard_;
  const sigset_t sigpipe_set_ = make_sigpipe_set();
  const redis::Deadline deadline_ = redis::Deadline::from_timeout(60s);
  std::array<char, 64> buffer_{};
  /// Forwards to the TLS port. Its thread starts before the test changes the signal mask.
  std::optional<FaultProxy> proxy_;
};

TEST_P(SigpipeTest, TcpWriteToClosedConnectionPreservesSignalState) {
  expect_broken_pipe_after_server_exit(false);
}

TEST_P(SigpipeTest, TlsWriteToClosedConnectionPreservesSignalState) {
  expect_broken_pipe_after_server_exit(true);
}

TEST_P(SigpipeTest, TlsShutdownAfterStopRequestPreservesSignalState) {
  auto transport = open_transport(true);
  // A stop request shuts the socket down, so writing the close_notify alert fails with EPIPE. The
  // server is paused, because its response could turn that error into ECONNRESET.
  server_->get_process().send_signal(SIGSTOP);
  std::stop_source stop_source;
  stop_source.request_stop();
  EXPECT_EQ(transport->read(buffer_, redis::Deadline::from_timeout(60s, stop_source.get_token())),
            std::nullopt);
  transport.reset();
}

TEST_P(SigpipeTest, TlsHandshakeFailureOrTimeoutThrowsAndPreservesSignalState) {
  tls_port_ = proxy_->get_port();
  ScriptedMember member(open_store(get_url(), {.settings = ca_settings_, .attempt = 2s}));
  member.join_ring({1});
  for (std::size_t byte_count = 0; byte_count < 1200; byte_count += 37) {
    proxy_->reset_connections();
    proxy_->close_after(byte_count, byte_count % 2 == 0);
    EXPECT_THROW(member.refresh_cache(), StoreError) << byte_count;
  }
  proxy_->clear_faults();
  EXPECT_EQ(member.renew_lease().status, CommitStatus::ok);
  proxy_->block_traffic();
  EXPECT_THROW(member.refresh_cache(), StoreError);
}

std::string get_state_name(const testing::TestParamInfo<SigpipeState>& test_info) {
  constexpr std::array names{"unblocked", "blocked", "pending"};
  return names.at(std::to_underlying(test_info.param));
}

INSTANTIATE_TEST_SUITE_P(InitialStates, SigpipeTest,
                         testing::Values(SigpipeState::unblocked, SigpipeState::blocked,
                                         SigpipeState::pending),
                         get_state_name);

}  // namespace
}  // namespace hashring::test
