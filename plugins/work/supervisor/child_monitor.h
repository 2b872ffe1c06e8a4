#pragma once

#include <csignal>
#include <string>

#include "supervisor/message.h"

namespace hashring {

/// The signals by which the supervisor forwards `stop` and `kill` messages to a child monitor.
inline constexpr int stop_signal = SIGUSR1;
inline constexpr int kill_signal = SIGUSR2;

/// The main function of a child monitor, the process that is named `work-keeper`. Call it in a
/// newly forked process that blocks all signals.
///
/// Starts the child that `start_message` describes, and returns its exit reason after it and all
/// its descendants have exited. Kills them at `deadline`, or if `supervisor_pid` dies.
std::string monitor_child(Message start_message, const SharedDeadline& deadline,
                          pid_t supervisor_pid);

}  // namespace hashring
