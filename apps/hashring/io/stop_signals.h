#pragma once

#include <csignal>
#include <stop_token>
#include <thread>

namespace hashring::command {

/// Converts SIGTERM, SIGINT and SIGHUP to a stop request. A SIGINT that arrives at least one second
/// after the first signal exits the process immediately.
///
/// Construct it before any other thread starts, so that every thread inherits the blocked signals.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

  std::stop_token get_stop_token() const { return stop_source_.get_token(); }

 private:
  /// Runs on `thread_`, until the destructor requests `thread_stop`.
  void handle_signals(const std::stop_token& thread_stop);

  sigset_t signals_{};
  std::stop_source stop_source_;
  std::jthread thread_;
};

}  // namespace hashring::command
