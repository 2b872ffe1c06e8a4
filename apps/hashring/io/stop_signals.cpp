#include "io/stop_signals.h"

#include <hashring/types.h>
#include <pthread.h>

#include <cstdlib>

namespace hashring::command {
namespace {

constexpr std::chrono::seconds min_forced_exit_delay(1);

bool is_signal_ignored(int signal_number) {
  struct sigaction action{};
  return ::sigaction(signal_number, nullptr, &action) != 0 || action.sa_handler == SIG_IGN;
}

}  // namespace

StopSignals::StopSignals() {
  ::sigemptyset(&signals_);
  ::sigaddset(&signals_, SIGTERM);
  ::sigaddset(&signals_, SIGINT);
  // `sigwait` receives a blocked signal even if it is ignored, which would defeat nohup.
  if (!is_signal_ignored(SIGHUP)) {
    ::sigaddset(&signals_, SIGHUP);
  }
  ::pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  thread_ =
      std::jthread([this](const std::stop_token& thread_stop) { handle_signals(thread_stop); });
}

StopSignals::~StopSignals() {
  thread_.request_stop();
  ::pthread_kill(thread_.native_handle(), SIGINT);  // Makes `sigwait` return.
}

void StopSignals::handle_signals(const std::stop_token& thread_stop) {
  LocalTime first_signal_time{};
  int signal_number = 0;
  while (::sigwait(&signals_, &signal_number) == 0 && !thread_stop.stop_requested()) {
    if (stop_source_.request_stop()) {
      first_signal_time = LocalClock::now();
    } else if (signal_number == SIGINT &&
               LocalClock::now() - first_signal_time >= min_forced_exit_delay) {
      std::_Exit(EXIT_FAILURE);
    }
  }
}

}  // namespace hashring::command
