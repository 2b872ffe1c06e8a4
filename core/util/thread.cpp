#include "util/thread.h"

#include <hashring/errors.h>

#include <system_error>

#include "util/signal_mask.h"

namespace hashring {

std::jthread start_thread(const char* name, std::move_only_function<void(std::stop_token)> body) {
  // A new thread inherits the signal mask of its creator.
  const SignalMaskGuard mask_guard;
  sigset_t mask;
  ::sigfillset(&mask);
  for (const int synchronous_signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) {
    ::sigdelset(&mask, synchronous_signal);
  }
  ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  try {
    return std::jthread([name, body = std::move(body)](std::stop_token stop) mutable {
      ::pthread_setname_np(::pthread_self(), name);
      body(std::move(stop));
    });
  } catch (const std::system_error& error) {
    throw Error("cannot start a thread: " + error.code().message());
  }
}

std::jthread start_thread(const char* name, std::move_only_function<void()> body) {
  return start_thread(name, [body = std::move(body)](std::stop_token) mutable { body(); });
}

}  // namespace hashring
