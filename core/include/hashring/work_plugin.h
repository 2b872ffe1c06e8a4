#pragma once

#include <hashring/export.h>
#include <hashring/node.h>
#include <hashring/types.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hashring {

class WorkQueue;

/// A key, and the fencing token of its ownership. `key` is valid only during the call.
struct Job {
  std::string_view key;
  Token token = 0;
};

/// Destroying a `Release` reports that the key's work has ended, and lets the next owner start. To
/// finish asynchronously, move it elsewhere. Any thread may destroy it.
class HASHRING_EXPORT Release {
 public:
  Release() = default;
  Release(Release&& other) noexcept
      : queue_(std::exchange(other.queue_, nullptr)), slot_(other.slot_) {}
  Release& operator=(Release other) noexcept {
    std::swap(queue_, other.queue_);
    std::swap(slot_, other.slot_);
    return *this;
  }
  Release(const Release&) = delete;
  ~Release();

 private:
  friend class WorkQueue;
  Release(WorkQueue* queue, std::uint32_t slot) : queue_(queue), slot_(slot) {}

  WorkQueue* queue_ = nullptr;
  std::uint32_t slot_ = 0;
};

/// The host's interface for a work plugin. It is valid from `open` until `close` returns.
class WorkHost {
 public:
  /// Call in `open`. Returns the program to run and its arguments. The host rejects a configured
  /// command if the plugin does not call this.
  virtual std::vector<std::string> take_command() = 0;

  /// Call in `open`. Registers `watcher` to be called like `NodeOptions::on_renewal`. A plugin
  /// needs it if its work runs in other processes.
  virtual void watch_lease(std::function<void(const LeaseTerms&)> watcher) = 0;

  /// Call on any thread. Returns the maximum duration of a release.
  virtual Duration release_timeout() const = 0;

  /// Call in a plugin callback. Returns up to `max_count` running keys, in unspecified order.
  virtual std::vector<std::string> running(std::size_t max_count) const = 0;

  /// Call on any thread. Reports that the work on `key` has ended unexpectedly. As after an
  /// `on_acquired` that throws, the host calls `on_acquired` again after a backoff, with no
  /// `on_released` in between. A release that was already queued is still delivered. Do not call
  /// this after the key's `Release` is destroyed.
  virtual void fail(std::string key, std::string reason) = 0;

  /// Call on any thread. Applies `fail` to every key that is acquired before `on_failed` runs. The
  /// host calls `on_failed` on the work thread.
  virtual void fail_all(std::string reason, std::function<void()> on_failed) = 0;

  /// Call on any thread. Releases every key, leaves the ring, and makes `Host::run` throw
  /// `Error(reason)`.
  virtual void give_up(std::string reason) = 0;

 protected:
  ~WorkHost() = default;
};

/// Starts and stops the work on keys. For each key, `on_acquired` strictly alternates with
/// `on_released` or `on_lost`, and is not called while the key's previous `Release` exists.
///
/// Keys are delivered in batches: one call for each key, and then `flush`. All these calls run on
/// the host's work thread, so a call that blocks delays all other keys.
///
/// To prevent a second owner, the host exits the process with status 1 if a `Release` outlives the
/// release timeout or the lease, or if `on_released`, `on_lost` or `flush` throws.
class WorkPlugin {
 public:
  static constexpr const char* kind = "work";
  virtual ~WorkPlugin() = default;

  /// Called first, by the host's constructor. Throws `ConfigError` if the plugin cannot run.
  virtual void open(WorkHost& /*host*/) {}

  /// Starts work on `job.key`. If this throws, it must leave no work running. It is then called
  /// again after a backoff, and other keys are unaffected.
  virtual void on_acquired(const Job& job) = 0;

  /// Stops work on `job.key` gracefully. The next owner waits until `release` is destroyed and this
  /// batch's `flush` has returned.
  virtual void on_released(const Job& job, Release release) = 0;

  /// The lease expired. Stops work on `job.key`, which must end within `lease / 16`.
  virtual void on_lost(const Job& job, Release release) { on_released(job, std::move(release)); }

  /// Ends a batch. `has_more` is true if another batch follows immediately.
  virtual void flush(bool /*has_more*/) {}

  /// Called last, by `Host::run`, when no key is running.
  virtual void close() {}
};

}  // namespace hashring
