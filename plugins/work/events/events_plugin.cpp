#include <hashring/module.h>
#include <hashring/work_plugin.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "common/line_output.h"
#include "util/thread.h"

namespace hashring {
namespace {

/// Prints each event as a line of JSON. The setting `release-delay` simulates work that is slow to
/// stop.
class EventsPlugin final : public WorkPlugin {
 public:
  explicit EventsPlugin(const ModuleContext& context) {
    context.settings.allow_only({"release-delay"});
    release_delay_ = context.settings.duration("release-delay", {}, std::chrono::hours(1))
                         .value_or(Duration::zero());
  }

  void open(WorkHost& host) override {
    host_ = &host;
    if (release_delay_ > Duration::zero()) {
      timer_thread_ = start_thread("hashring-delay",
                                   [this](const std::stop_token& stop) { run_timer_loop(stop); });
    }
  }

  void on_acquired(const Job& job) override { buffer_event("acquired", job); }
  void on_lost(const Job& job, Release /*release*/) override { buffer_event("lost", job); }

  void on_released(const Job& job, Release release) override {
    if (release_delay_ == Duration::zero()) {
      buffer_event("released", job);
      return;
    }
    const std::lock_guard lock(mutex_);
    delayed_releases_.push_back(
        {Clock::now() + release_delay_, std::string(job.key), job.token, std::move(release)});
    release_added_.notify_one();
  }

  void flush(bool /*has_more*/) override {
    const std::lock_guard lock(mutex_);
    print_buffer();
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct DelayedRelease {
    Clock::time_point completion_time;
    std::string key;
    Token token;
    Release release;
  };

  void buffer_event(std::string_view event_name, const Job& job) {
    const std::lock_guard lock(mutex_);
    append_event(buffer_, event_name, job);
  }

  /// The caller holds `mutex_`.
  void print_buffer() {
    print_lines(*host_, buffer_);
    buffer_.clear();
  }

  /// Completes each delayed release at its `completion_time`, or immediately after `stop`.
  void run_timer_loop(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (release_added_.wait(lock, stop, [this] { return !delayed_releases_.empty(); })) {
      const Clock::time_point wake_time = delayed_releases_.front().completion_time;
      release_added_.wait_until(lock, stop, wake_time, [] { return false; });
      const Clock::time_point now = stop.stop_requested() ? Clock::time_point::max() : Clock::now();
      auto entry = delayed_releases_.begin();
      for (; entry != delayed_releases_.end() && entry->completion_time <= now; ++entry) {
        append_event(buffer_, "released", {entry->key, entry->token});
      }
      // The events are printed first, because erasing a `Release` lets the next owner start.
      print_buffer();
      delayed_releases_.erase(delayed_releases_.begin(), entry);
    }
  }

  WorkHost* host_ = nullptr;
  Duration release_delay_{};
  std::mutex mutex_;
  std::condition_variable_any release_added_;
  std::string buffer_;
  std::deque<DelayedRelease> delayed_releases_;
  std::jthread timer_thread_;
};

}  // namespace
}  // namespace hashring

HASHRING_MODULE(hashring::WorkPlugin, hashring::EventsPlugin,
                "prints a line of JSON for each key that is acquired, released or lost")
