#include "node/store_client.h"

#include <fmt/format.h>
#include <hashring/settings.h>

#include <algorithm>
#include <random>

#include "protocol/random_source.h"
#include "util/exceptions.h"
#include "util/thread.h"

namespace hashring {
namespace {

constexpr Duration batching_delay_per_node = std::chrono::microseconds(300);
constexpr Duration max_batching_delay = std::chrono::milliseconds(10);

}  // namespace

StoreClient::StoreClient(SharedProtocol& protocol, MembershipStore& store, Timing timing,
                         Logger log)
    : protocol_(protocol), store_(store), timing_(timing), log_(std::move(log)) {}

void StoreClient::start_threads() {
  request_thread_ = start_thread("hashring-calls", [this] { run_request_loop(); });
  subscription_thread_ = start_thread("hashring-pushes", [this] { run_subscription_loop(); });
}

void StoreClient::join_threads() {
  stop_source_.request_stop();
  for (std::jthread* thread : {&request_thread_, &subscription_thread_}) {
    if (thread->joinable()) {
      thread->join();
    }
  }
}

void StoreClient::notify_if_request_due(LocalTime now) {
  // The comparison with `now` matters after a system suspend, which the timeout of a condition
  // variable does not count.
  if (const LocalTime request_time = protocol_->get_next_request_time();
      request_time < request_wake_time_ || request_time <= now) {
    request_due_.notify_one();
  }
}

void StoreClient::notify_if_claims_waiting() {
  if (protocol_->get_claims().has_waiting_claims()) {
    claims_waiting_.notify_one();
  }
}

void StoreClient::notify_closed() {
  request_due_.notify_one();
  claims_waiting_.notify_one();
  reconnected_.notify_one();
}

void StoreClient::run_request_loop() {
  bool last_request_failed = false;
  while (const std::optional<StoreRequest> request = wait_for_request()) {
    CommitResult result;
    try {
      result = send_request(*request);
    } catch (...) {
      last_request_failed = true;
      protocol_.handle_event([&](LocalTime now) {
        if (!protocol_.is_closed()) {
          protocol_->on_failure(std::current_exception(), now);
        }
      });
      continue;
    }
    protocol_.handle_event([&](LocalTime now) {
      if (std::exchange(last_request_failed, false) ||
          result.changes.cursor.epoch != request->transaction.query.cursor.epoch) {
        ++reconnect_count_;
        reconnected_.notify_one();
      }
      protocol_->on_reply(result, now);
    });
  }
}

std::optional<StoreRequest> StoreClient::wait_for_request() {
  std::unique_lock lock = protocol_.lock();
  while (!protocol_.is_closed()) {
    const LocalTime now = LocalClock::now();
    if (std::optional<StoreRequest> request = protocol_->take_request(now)) {
      request_wake_time_ = {};
      return request;
    }
    request_wake_time_ = std::min(protocol_->get_next_request_time(), now + timing_.lease);
    request_due_.wait_for(lock, request_wake_time_ - now);
  }
  return std::nullopt;
}

CommitResult StoreClient::send_request(const StoreRequest& request) {
  if (!request.read_only) {
    return store_.commit(request.transaction, stop_source_.get_token());
  }
  CommitResult result;
  result.changes = store_.read_changes(request.transaction.query, stop_source_.get_token());
  return result;
}

void StoreClient::run_subscription_loop() {
  RandomSource random(std::random_device{}());
  std::unique_lock lock = protocol_.lock();
  while (!protocol_.is_closed()) {
    const std::uint64_t initial_reconnect_count = reconnect_count_;
    lock.unlock();
    try {
      store_.watch_changes(*this, stop_source_.get_token());
      if (stop_source_.stop_requested()) {
        return;
      }
      throw StoreError("the store ended the subscription");
    } catch (...) {
      protocol_.handle_event(
          [&](LocalTime) { protocol_->on_subscription_failure(std::current_exception()); });
      lock.lock();
      const Duration backoff =
          random.draw_duration(timing_.get_max_backoff(++subscription_failure_count_));
      if (!protocol_.is_closed() && protocol_->retries_failures()) {
        log_.warning(fmt::format("not subscribed to the ring's changes: {}; retrying in {}",
                                 get_exception_message(), to_text(backoff)));
      }
      reconnected_.wait_for(lock, backoff, [&] {
        return protocol_.is_closed() || reconnect_count_ != initial_reconnect_count;
      });
    }
  }
}

void StoreClient::on_subscribed() {
  protocol_.handle_event([&](LocalTime) {
    subscription_failure_count_ = 0;
    protocol_->on_subscribed();
  });
}

void StoreClient::on_deltas(std::vector<Delta> deltas) {
  protocol_.handle_event([&](LocalTime now) { protocol_->on_deltas(std::move(deltas), now); });
  // A join or a leave makes many members write. A node without waiting claims needs none of those
  // writes urgently, so it sleeps and receives them as one batch. That frees CPU time for the nodes
  // in the handover.
  std::unique_lock lock = protocol_.lock();
  const Duration batching_delay = std::min(
      batching_delay_per_node * std::ssize(protocol_->get_layout()->peers), max_batching_delay);
  claims_waiting_.wait_for(lock, batching_delay, [&] {
    return protocol_.is_closed() || protocol_->get_claims().has_waiting_claims();
  });
}

void StoreClient::on_notice() {
  protocol_.handle_event([&](LocalTime) { protocol_->on_notice(); });
}

}  // namespace hashring
