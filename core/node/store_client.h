#pragma once

#include <hashring/log.h>
#include <hashring/store.h>

#include <condition_variable>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "node/shared_protocol.h"
#include "protocol/timing.h"

namespace hashring {

/// Connects the protocol to the store. The request thread sends the protocol's requests one at a
/// time, and the subscription thread receives the changes that the store pushes. Neither holds the
/// protocol's mutex while it calls the store.
class StoreClient final : private StoreWatcher {
 public:
  StoreClient(SharedProtocol& protocol, MembershipStore& store, Timing timing, Logger log);

  void start_threads();
  /// Cancels the store calls in progress, and joins the threads. Call `notify_closed` first.
  void join_threads();

  // These methods require the protocol's mutex.

  /// Wakes the request thread if a request is due before the thread's timeout.
  void notify_if_request_due(LocalTime now);
  /// Ends the subscription thread's batching delay if a claim waits for another member's write.
  void notify_if_claims_waiting();
  /// Wakes both threads, so that they see that the protocol is closed.
  void notify_closed();

 private:
  void run_request_loop();
  /// Returns nothing once the protocol is closed.
  std::optional<StoreRequest> wait_for_request();
  CommitResult send_request(const StoreRequest& request);

  void run_subscription_loop();
  void on_subscribed() override;
  void on_deltas(std::vector<Delta> deltas) override;
  void on_notice() override;

  SharedProtocol& protocol_;
  MembershipStore& store_;
  const Timing timing_;
  const Logger log_;

  // Guarded by the protocol's mutex.
  std::condition_variable request_due_;
  /// When the request thread's wait times out, or zero while the thread sends a request.
  LocalTime request_wake_time_{};
  std::condition_variable claims_waiting_;
  std::condition_variable reconnected_;
  /// Counts the replies that follow a failure or have a new epoch. Each shows that the store is
  /// reachable again, and so ends the subscription's backoff.
  std::uint64_t reconnect_count_ = 0;
  unsigned subscription_failure_count_ = 0;

  std::stop_source stop_source_;
  std::jthread request_thread_;
  std::jthread subscription_thread_;
};

}  // namespace hashring
