#pragma once

#include <pthread.h>

#include <csignal>
#include <ctime>

namespace hashring {

/// Restores the calling thread's signal mask at the end of the scope.
class SignalMaskGuard {
 public:
  SignalMaskGuard() { ::pthread_sigmask(SIG_SETMASK, nullptr, &saved_mask_); }
  ~SignalMaskGuard() { ::pthread_sigmask(SIG_SETMASK, &saved_mask_, nullptr); }
  SignalMaskGuard(const SignalMaskGuard&) = delete;
  SignalMaskGuard& operator=(const SignalMaskGuard&) = delete;

 private:
  sigset_t saved_mask_{};
};

/// Suppresses any SIGPIPE that the calling thread raises within the scope. Use it for writes on an
/// application's thread.
class SigpipeGuard {
 public:
  SigpipeGuard() {
    ::sigemptyset(&sigpipe_set_);
    ::sigaddset(&sigpipe_set_, SIGPIPE);
    sigset_t previous_mask;
    ::pthread_sigmask(SIG_BLOCK, &sigpipe_set_, &previous_mask);
    was_blocked_ = ::sigismember(&previous_mask, SIGPIPE) == 1;
    was_pending_ = was_blocked_ && is_sigpipe_pending();  // An unblocked signal cannot be pending.
  }

  ~SigpipeGuard() {
    // A SIGPIPE that was already pending belongs to the application, so it must stay pending.
    // Standard signals are not queued, so a second one on this thread merges with it.
    if (!was_pending_) {
      const timespec zero_timeout{};
      ::sigtimedwait(&sigpipe_set_, nullptr, &zero_timeout);
    }
    if (!was_blocked_) {
      ::pthread_sigmask(SIG_UNBLOCK, &sigpipe_set_, nullptr);
    }
  }

  SigpipeGuard(const SigpipeGuard&) = delete;
  SigpipeGuard& operator=(const SigpipeGuard&) = delete;

 private:
  static bool is_sigpipe_pending() {
    sigset_t pending_signals;
    ::sigpending(&pending_signals);
    return ::sigismember(&pending_signals, SIGPIPE) == 1;
  }

  sigset_t sigpipe_set_{};
  bool was_blocked_ = false;
  bool was_pending_ = false;
};

}  // namespace hashring
