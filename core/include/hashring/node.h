#pragma once

#include <hashring/errors.h>
#include <hashring/export.h>
#include <hashring/hasher.h>
#include <hashring/hold.h>
#include <hashring/layout.h>
#include <hashring/listener.h>
#include <hashring/log.h>
#include <hashring/module.h>
#include <hashring/stats.h>
#include <hashring/types.h>
#include <hashring/weighting.h>

#include <array>
#include <charconv>
#include <concepts>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace hashring {

class MembershipStore;

/// The current lease, for code that must stop work in other processes even if this process is
/// suspended or killed.
struct LeaseTerms {
  /// The time at which the node stops owning its keys.
  LocalTime deadline;
  /// The earliest time at which another node may start them.
  LocalTime end;
  /// The file descriptor of the node's crash lock, or -1. The node is not considered crashed while
  /// any process has a copy open. It is valid only during the call; `dup` it to keep it.
  int lock = -1;
};

struct NodeOptions {
  /// A store URL such as `redis://host` or `local`. It has no default, so that a node that omits it
  /// cannot silently form a separate ring.
  Choice<MembershipStore> store{};
  std::string ring = "ring";
  /// Default `xxhash`. It is required on a ring that has only legacy nodes.
  Choice<Hasher> hasher{};
  /// Default `balanced`.
  Choice<WeightingPolicy> weighting{};
  /// This node's share, relative to the other nodes' weights. From 0 (idle) to 1,000.
  double weight = 1;
  /// The maximum number of keys that the application runs, which the policy plans for. 0 means no
  /// maximum.
  std::uint64_t max_keys = 0;
  /// From 1 s to 60 s. A shorter lease gives a faster takeover from an unreachable node; a longer
  /// one tolerates a longer store outage.
  Duration lease = std::chrono::seconds(60);
  /// How long the node waits for unknown members when the ring is new or the store has lost data.
  /// Default: `lease`. If it is below the longest lease in the fleet, a key may get two owners.
  std::optional<Duration> recovery_wait{};
  /// How long `stop()` waits for work to end. A release that takes longer counts as stuck.
  Duration release_timeout = std::chrono::seconds(30);
  Settings store_settings{};
  Settings weighting_settings{};
  /// Directories that are searched for modules before the default module directory.
  std::vector<std::filesystem::path> module_folders{};
  /// The directory of crash locks, shared by the nodes of one machine. Default: a private directory
  /// under /tmp.
  std::filesystem::path lock_folder{};
  /// Default: the machine's host name. Characters other than letters, digits and `._-` become `-`.
  std::string host_name{};
  /// Called on a dedicated thread. By default, warnings and errors go to stderr.
  LogHandler log = stderr_log();
  /// Called after each heartbeat, before the node acquires any range under the renewed lease. It
  /// runs on the heartbeat thread, so it must not block or call the node.
  std::function<void(const LeaseTerms&)> on_renewal{};
};

/// An integer key is equivalent to its decimal representation.
template <typename T>
concept IntegerKey = std::integral<T> && !std::same_as<T, bool> && !std::same_as<T, char>;

/// Formats an integer key without allocating.
class DecimalKey {
 public:
  DecimalKey() = default;
  template <IntegerKey T>
  explicit DecimalKey(T key) {
    const char* end = std::to_chars(text_.data(), text_.data() + text_.size(), key).ptr;
    size_ = static_cast<std::size_t>(end - text_.data());
  }
  std::string_view text() const { return {text_.data(), size_}; }

 private:
  std::array<char, 24> text_{};
  std::size_t size_ = 0;
};

/// One member of a ring. Every method is thread-safe, and none is async-signal-safe. Queries do no
/// I/O, and check the lease on each call.
class HASHRING_EXPORT Node {
 public:
  /// Validates `options` and loads the modules, without contacting the store. Throws `ConfigError`.
  explicit Node(NodeOptions options);
  /// Stops the node, and waits for running callbacks. A `Hold` that still exists keeps its claim.
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// Joins the ring, and returns once the node owns its ranges and has notified the listeners. It
  /// waits while the ring is recovering or new (see `RingView::initialize_ring`), and up to two
  /// leases for slow previous owners. If it throws, the node has left the ring.
  ///
  /// Throws `UsageError` if the node is running or another `start`, `join` or `stop` is in
  /// progress, and `Cancelled` once `cancel` is requested.
  void start(const std::stop_token& cancel = {});

  /// Like `start`, but returns as soon as the node is a member. It acquires each range when the
  /// previous owner releases it.
  void join(const std::stop_token& cancel = {});

  /// Releases every range, waits for listeners and holds, and leaves the ring, waiting up to 2 s
  /// for the store. Does nothing if the node is not running. Throws `TimeoutError` if work exceeds
  /// `release_timeout`. The claims then remain until the work ends, and `stop` may be called again.
  void stop();

  /// Returns whether this node owns `key` at this instant. Use `hold` for work that takes time.
  bool contains(std::string_view key) const noexcept;
  bool contains(IntegerKey auto key) const noexcept { return contains(DecimalKey(key).text()); }

  /// Sets `owned[i]` to whether this node owns `keys[i]`. Throws `UsageError` if the sizes differ.
  void contains(std::span<const std::string_view> keys, std::span<bool> owned) const;
  void contains(std::span<const std::string> keys, std::span<bool> owned) const;
  void contains(std::span<const std::int64_t> keys, std::span<bool> owned) const;

  /// Returns a hold on `key`, which is empty unless this node owns the key.
  Hold hold(std::string_view key) const;
  Hold hold(IntegerKey auto key) const { return hold(DecimalKey(key).text()); }

  /// Returns the node that the ring assigns `key` to, which may still be waiting for the previous
  /// owner. Returns an empty name if this node has no lease.
  NodeName owner(std::string_view key) const noexcept;
  NodeName owner(IntegerKey auto key) const noexcept { return owner(DecimalKey(key).text()); }

  /// Returns the ranges that the node owns, sorted, with adjacent ranges merged.
  std::vector<Range> ranges() const;

  /// Returns the number of members plus legacy processes, or 0 if this node has no lease.
  std::size_t node_count() const noexcept;

  const Hasher& hasher() const noexcept;
  NodeStats stats() const;

  /// Throws `UsageError` if the node is running.
  void add_listener(std::shared_ptr<OwnershipListener> listener);

  /// Lets work end after `on_released` or `on_lost` returns. Returns a hold on the whole of the
  /// callback's claim that contains `point`. Throws `UsageError` outside those callbacks, or if no
  /// such claim exists.
  Hold linger(Point point) const;

  /// Passes the existing keys to the weighting policy. Null means that they are unknown. It may be
  /// called at any time.
  void set_workload(std::shared_ptr<const Workload> workload);

 private:
  class HASHRING_HIDDEN Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hashring
