#include "observer/change_notifier.h"

#include <fmt/format.h>

#include "util/thread.h"

namespace hashring {
namespace {

constexpr std::chrono::seconds resubscribe_delay(1);

}  // namespace

ChangeNotifier::ChangeNotifier(MembershipStore& store, Logger log)
    : store_(store), log_(std::move(log)), thread_(start_thread("hashring-view", [this] {
        run_subscription_loop(stop_source_.get_token());
      })) {}

ChangeNotifier::~ChangeNotifier() {
  stop_source_.request_stop();
  thread_.join();
}

void ChangeNotifier::wait_for_change(Duration timeout, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, stop, timeout, [&] { return notified_; });
  notified_ = false;
}

void ChangeNotifier::on_notice() {
  const std::lock_guard lock(mutex_);
  notified_ = true;
  changed_.notify_all();
}

void ChangeNotifier::run_subscription_loop(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      store_.watch_changes(*this, stop);
    } catch (const std::exception& error) {
      log_.debug(fmt::format("the subscription to the ring's changes failed: {}", error.what()));
    }
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, resubscribe_delay, [] { return false; });
  }
}

}  // namespace hashring
