#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "protocol/node_protocol.h"

namespace hashring {

/// The protocol of one session, and the mutex through which the session's threads share it. The
/// thread that has an event runs the protocol itself, so a handover needs few context switches.
class SharedProtocol {
 public:
  /// `after_event(now)` runs after each event, with the mutex still locked.
  SharedProtocol(NodeProtocol::Config config, std::function<void(LocalTime)> after_event)
      : protocol_(std::move(config)), after_event_(std::move(after_event)) {}

  /// Locks the mutex, calls `event(now)` to pass an event to the protocol, and calls `after_event`.
  template <typename Event>
  void handle_event(Event event) {
    const std::scoped_lock event_lock(mutex_);
    const LocalTime now = LocalClock::now();
    event_thread_id_ = std::this_thread::get_id();
    event(now);
    after_event_(now);
    event_thread_id_ = std::thread::id();
  }

  /// Returns whether the calling thread is inside `handle_event`, and so has locked the mutex.
  bool is_event_thread() const { return event_thread_id_ == std::this_thread::get_id(); }

  /// Locks the mutex for an access that is not an event, or for a wait on a condition variable.
  [[nodiscard]] std::unique_lock<std::mutex> lock() const { return std::unique_lock(mutex_); }

  // The remaining methods require the mutex.

  NodeProtocol* operator->() { return &protocol_; }
  const NodeProtocol* operator->() const { return &protocol_; }

  /// Marks the session as closed. Each of its threads exits when it sees this.
  void close() { closed_ = true; }
  bool is_closed() const { return closed_; }

 private:
  mutable std::mutex mutex_;
  std::atomic<std::thread::id> event_thread_id_;
  NodeProtocol protocol_;
  bool closed_ = false;
  const std::function<void(LocalTime)> after_event_;
};

}  // namespace hashring
