#include <fmt/format.h>
#include <hashring/host.h>
#include <hashring/key_source.h>
#include <hashring/work_plugin.h>

#include <future>
#include <latch>
#include <mutex>
#include <thread>
#include <utility>

#include "host/key_dispatcher.h"
#include "host/key_source_poller.h"
#include "host/watchdog.h"
#include "host/work_queue.h"
#include "modules/module_context.h"
#include "util/exceptions.h"
#include "util/executor.h"
#include "util/request_timeout.h"
#include "util/thread.h"

namespace hashring {
namespace {

template <typename Interface>
std::shared_ptr<Interface> load_host_module(const Choice<Interface>& choice,
                                            const Settings& settings,
                                            const NodeOptions& node_options, const Logger& log) {
  const Duration request_timeout = get_request_timeout(node_options.lease);
  return Modules(node_options.module_folders)
      .load(choice, make_module_context(node_options, settings, request_timeout, log));
}

/// Returns whether the key source `spec` is the path of a file that is not a module.
bool is_key_file_path(const std::filesystem::path& spec) {
  std::error_code ignored_error;
  return spec.extension() != ".so" && (spec.has_extension() || spec.has_parent_path()) &&
         is_regular_file(spec, ignored_error);
}

/// Returns `options` with the defaults filled in. Throws `ConfigError` if `options.keys` is missing
/// or is a file path without the `file:` prefix.
HostOptions resolve_host_options(HostOptions options) {
  if (options.keys.empty()) {
    throw ConfigError("keys is not set: specify a key source, such as 0..99 or file:PATH");
  }
  if (is_key_file_path(options.keys.spec)) {
    throw ConfigError("to read the keys from a file, write " + quote("file:" + options.keys.spec));
  }
  if (options.work.empty()) {
    options.work = HASHRING_DEFAULT_WORK;
  }
  return options;
}

}  // namespace

// The threads of a host, apart from those of its node, watchdog and logger:
//
// - The caller of `run` reads the first key list, joins the ring and leaves it.
// - `hashring-keys` polls the key source for changes.
// - `hashring-work`, the work thread, is the only one that calls the dispatcher, and through it the
//   plugin's key callbacks. Other threads post tasks to `work_queue_`, so the node's listener
//   callbacks never block.
class Host::Impl final : public WorkHost, public OwnershipListener {
 public:
  explicit Impl(HostOptions options)
      : options_(resolve_host_options(std::move(options))),
        log_(make_async_logger(std::make_shared<Executor>("hashring-log"), options_.node.log)),
        watchdog_(options_.node.release_timeout, Logger(options_.node.log),
                  std::bind_front(&Impl::describe_pending_releases, this)),
        node_(make_node_options()),
        poller_(load_host_module(options_.keys, options_.keys_settings, options_.node, log_), node_,
                log_, std::bind_front(&Impl::replace_key_table, this)),
        plugin_(load_host_module(options_.work, options_.work_settings, options_.node, log_)),
        dispatcher_(
            *plugin_, work_queue_, [this](std::string_view key) { return node_.contains(key); },
            options_.node.max_keys, log_) {
    plugin_->open(*this);
    if (!options_.command.empty()) {
      throw ConfigError(
          fmt::format("the work plugin {} runs no command, but {} was given: choose exec or pipe",
                      quote(options_.work.spec), quote(options_.command.front())));
    }
    // The pointer is non-owning, because this object owns `node_` and outlives it.
    node_.add_listener({std::shared_ptr<void>(), static_cast<OwnershipListener*>(this)});
  }

  void run(const std::stop_token& stop) {
    if (run_called_.exchange(true)) {
      throw UsageError("Host::run may be called only once");
    }
    const std::stop_callback stop_forwarder(stop, [this] { stop_source_.request_stop(); });
    std::jthread work_thread = start_thread("hashring-work", [this] { run_work_loop(); });
    std::exception_ptr exception;
    try {
      run_node_until_stopped();
    } catch (...) {
      exception = stop_source_.stop_requested() ? nullptr : std::current_exception();
    }
    work_queue_.post([this] { work_loop_running_ = false; });
    work_thread.join();
    plugin_->close();
    if (exception) {
      std::rethrow_exception(exception);
    }
    if (const std::lock_guard lock(mutex_); plugin_error_) {
      throw Error(*plugin_error_);
    }
  }

  const Node& get_node() const { return node_; }

  HostStats get_stats() const {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

  std::vector<std::string> take_command() override { return std::exchange(options_.command, {}); }

  void watch_lease(std::function<void(const LeaseTerms&)> watcher) override {
    lease_watchers_.push_back(std::move(watcher));
  }

  Duration release_timeout() const override { return options_.node.release_timeout; }

  std::vector<std::string> running(std::size_t max_count) const override {
    return dispatcher_.get_running_keys(max_count);
  }

  void fail(std::string key, std::string reason) override {
    work_queue_.post([this, key = std::move(key), reason = std::move(reason)] {
      dispatcher_.fail_key(node_.hasher().ring_point(key), key, reason);
    });
  }

  void fail_all(std::string reason, std::function<void()> on_complete) override {
    work_queue_.post([this, reason = std::move(reason), on_complete = std::move(on_complete)] {
      dispatcher_.fail_all_keys(reason);
      on_complete();
    });
  }

  void give_up(std::string reason) override {
    if (const std::lock_guard lock(mutex_); !plugin_error_) {
      plugin_error_ = std::move(reason);
    }
    stop_source_.request_stop();
  }

  void on_acquired(std::span<const Claim> claims) override {
    work_queue_.post([this, acquired_claims = std::vector(claims.begin(), claims.end())] {
      dispatcher_.acquire_claims(acquired_claims);
    });
  }
  void on_released(std::span<const Claim> claims) override {
    post_release(claims, StopCause::released);
  }
  void on_lost(std::span<const Claim> claims) override { post_release(claims, StopCause::lost); }

 private:
  NodeOptions make_node_options() {
    NodeOptions node_options = options_.node;
    node_options.on_renewal = [this](const LeaseTerms& terms) {
      watchdog_.on_renewal(terms);
      for (const auto& watcher : lease_watchers_) {
        watcher(terms);
      }
    };
    return node_options;
  }

  /// Queues the release of `claims`. Each claim gets a guard that delays its handover, and keeps
  /// the watchdog armed, until all of its keys have stopped.
  void post_release(std::span<const Claim> claims, StopCause cause) {
    const ReleaseGuard watchdog_guard =
        cause == StopCause::lost ? watchdog_.watch_loss() : watchdog_.watch_release();
    std::vector<ReleaseGuard> guards;
    for (const Claim& claim : claims) {
      guards.push_back(std::make_shared<std::pair<ReleaseGuard, Hold>>(
          watchdog_guard, node_.linger(claim.range.first)));
    }
    work_queue_.post([this, cause, released_claims = std::vector(claims.begin(), claims.end()),
                      guards = std::move(guards)]() mutable {
      dispatcher_.release_claims(released_claims, guards, cause);
    });
  }

  void run_node_until_stopped() {
    const std::stop_token stop = stop_source_.get_token();
    poller_.read_initial_list(stop);
    if (stop.stop_requested()) {
      return;
    }
    const std::jthread poller_thread = start_thread(
        "hashring-keys",
        [this](const std::stop_token& poller_stop) { poller_.poll_for_changes(poller_stop); });
    try {
      node_.join(stop);
    } catch (...) {
      leave_ring();
      throw;
    }
    std::latch stop_latch(1);
    const std::stop_callback stop_notifier(stop, [&] { stop_latch.count_down(); });
    stop_latch.wait();
    leave_ring();
  }

  void leave_ring() {
    for (;;) {
      try {
        node_.stop();
        return;
      } catch (const TimeoutError& error) {
        // The watchdog enforces the release timeout, and extends it if the process was suspended.
        log_.debug(error.what());
      }
    }
  }

  /// Blocks until the dispatcher uses `new_table`.
  void replace_key_table(const std::shared_ptr<const KeyTable>& new_table,
                         std::span<const KeyIndex> new_indices) {
    const auto promise = std::make_shared<std::promise<void>>();
    const std::future<void> completion = promise->get_future();
    work_queue_.post([this, new_table, new_indices, promise] {
      dispatcher_.replace_table(new_table, new_indices, watchdog_.watch_release());
      promise->set_value();
    });
    completion.wait();
  }

  void run_work_loop() {
    // Tasks own release guards. `tasks` is declared outside the `try`, so that stack unwinding does
    // not hand over a range whose keys are still running.
    std::vector<WorkQueue::Task> tasks;
    try {
      std::optional<LocalTime> wake_time;
      while (work_loop_running_) {
        work_queue_.wait_for_items(wake_time);
        tasks = work_queue_.take_tasks();
        for (WorkQueue::Task& task : tasks) {
          task();
          task = nullptr;
        }
        wake_time = dispatcher_.dispatch_batch(LocalClock::now());
        publish_stats(dispatcher_.get_stats());
      }
    } catch (...) {
      watchdog_.exit_process([message = get_exception_message()] {
        return "the work plugin failed to stop its work: " + message;
      });
    }
  }

  void publish_stats(const HostStats& stats) {
    const std::lock_guard lock(mutex_);
    stats_ = stats;
  }

  /// The watchdog's diagnostic callback. Waits up to `timeout` for the work thread.
  std::string describe_pending_releases(Duration timeout) {
    const auto promise = std::make_shared<std::promise<std::string>>();
    std::future<std::string> description = promise->get_future();
    work_queue_.post(
        [this, promise] { promise->set_value(dispatcher_.describe_pending_releases()); });
    return description.wait_for(timeout) == std::future_status::ready
               ? description.get()
               : "a plugin callback has not returned";
  }

  HostOptions options_;
  const Logger log_;
  std::vector<std::function<void(const LeaseTerms&)>> lease_watchers_;
  std::stop_source stop_source_;
  std::atomic<bool> run_called_ = false;

  /// Guards `stats_` and `plugin_error_`.
  mutable std::mutex mutex_;
  HostStats stats_;
  /// The argument of the first `give_up` call.
  std::optional<std::string> plugin_error_;

  Watchdog watchdog_;
  WorkQueue work_queue_;
  Node node_;
  KeySourcePoller poller_;
  const std::shared_ptr<WorkPlugin> plugin_;
  KeyDispatcher dispatcher_;
  /// Accessed only on the work thread.
  bool work_loop_running_ = true;
};

Host::Host(HostOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {}
Host::~Host() = default;
void Host::run(const std::stop_token& stop) { impl_->run(stop); }
const Node& Host::node() const { return impl_->get_node(); }
HostStats Host::stats() const { return impl_->get_stats(); }

}  // namespace hashring
