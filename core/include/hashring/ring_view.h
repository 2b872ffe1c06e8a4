#pragma once

#include <hashring/errors.h>
#include <hashring/export.h>
#include <hashring/hasher.h>
#include <hashring/layout.h>
#include <hashring/log.h>
#include <hashring/module.h>
#include <hashring/types.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace hashring {

class MembershipStore;

struct NodeReport {
  enum class State : std::uint8_t {
    working,
    draining,  ///< Its weight or requested weight is 0, and it still has points or claims.
    idle,      ///< Drained.
    stopping,
    expired,  ///< Its lease expired, and it has not been removed yet. It owns nothing.
    awaited,  ///< It is a member in an older copy of the store, and has not resumed.
  };

  NodeName name{};
  State state = State::working;
  bool legacy = false;
  double weight = 0;
  /// Its `max_keys`, or 0 for no maximum.
  std::uint64_t limit = 0;
  std::size_t replicas = 0;
  /// Fractions of the ring, from 0 to 1: `share` is assigned to the node, `fair` corresponds to its
  /// weight, and `claimed` is covered by its claims.
  double share = 0;
  double fair = 0;
  double claimed = 0;
  Duration heartbeat_age{};
  /// A requested weight that the node has not applied yet.
  std::optional<double> requested_weight{};
  /// The revision of its last weight request, applied or not. It decreases if the store loses one.
  Revision weight_request_revision = 0;

  bool live() const { return state != State::expired && state != State::awaited; }
};

struct ReplicaReport {
  Point start = 0;
  /// `host:pid:<8 hex>`
  std::string name{};
  /// An index into `RingState::nodes`.
  std::size_t node = 0;
  double share = 0;
  Duration heartbeat_age{};
  bool expired = false;
};

/// A range that is assigned to a node which does not own it yet.
struct WaitingRange {
  Range range{};
  /// The node that the ring assigns it to.
  NodeName node{};
  /// The member that must release the range first. Empty if `node` has not claimed it yet.
  NodeName holder{};
};

/// A snapshot of a ring. Its times are on the store's clock.
struct HASHRING_EXPORT RingState {
  std::string ring{};
  /// The hasher that the ring records. Empty if the ring has only legacy nodes, or none.
  std::string hasher{};
  /// 0 if the store has no ring.
  Revision revision = 0;
  StoreTime now{};
  /// The maximum remaining wait, while the ring is new or is recovering from a data loss.
  std::optional<Duration> recovery_left{};
  /// The live nodes and their replicas. `layout->owner(point)` is the node assigned to `point`.
  std::shared_ptr<const Layout> layout{};
  /// The nodes of `layout->peers`, in that order, and then the expired and awaited ones.
  std::vector<NodeReport> nodes{};
  /// Both are sorted by point.
  std::vector<ReplicaReport> replicas{};
  std::vector<WaitingRange> waiting{};

  /// Returns the waiting range that contains `point`, or null.
  const WaitingRange* waiting_at(Point point) const;
};

struct RingEvent {
  enum class Kind : std::uint8_t {
    present,  ///< `node` was in the ring when the watch began.
    joined,
    left,
    expired,
    crashed,
    gone,        ///< `node` is no longer a member, and the store has no record of the reason.
    weight,      ///< `node` changed its weight to `weight`.
    handover,    ///< `node` now owns `ranges`. `previous` is their last owner, or empty.
    recovering,  ///< The store lost data. No key moves until `recovered`.
    recovered,
  };

  Kind kind = Kind::present;
  StoreTime time{};
  NodeName node{};
  bool legacy = false;
  double weight = 0;
  NodeName previous{};
  std::vector<Range> ranges{};
};

HASHRING_EXPORT std::string_view to_text(NodeReport::State state);
HASHRING_EXPORT std::string_view to_text(RingEvent::Kind kind);

/// A field that `NodeOptions` also has means the same as there.
struct ViewOptions {
  Choice<MembershipStore> store{};
  std::string ring = "ring";
  /// Default: the hasher that the ring records.
  Choice<Hasher> hasher{};
  /// The timeout of one round trip to the store.
  Duration attempt = std::chrono::seconds(3);
  Settings store_settings{};
  std::vector<std::filesystem::path> module_folders{};
  LogHandler log = stderr_log();
};

/// Observes a ring without joining it. Not thread-safe. A method that contacts the store throws
/// `StoreError` if it is unreachable, and `ConfigError` if it rejects the settings.
class HASHRING_EXPORT RingView {
 public:
  /// Loads the modules, without contacting the store. Throws `ConfigError`.
  explicit RingView(ViewOptions options);
  ~RingView();
  RingView(const RingView&) = delete;
  RingView& operator=(const RingView&) = delete;

  /// Returns the current state. It writes nothing, and fetches only the changes since the last
  /// call.
  RingState read(const std::stop_token& stop = {});

  /// Returns the hasher of the ring in `state`. Throws `ConfigError` if `ViewOptions::hasher`
  /// differs from the one that the ring records, or if neither is set, as in a ring of only legacy
  /// nodes.
  std::shared_ptr<const Hasher> hasher(const RingState& state);

  /// Calls `on_event` on this thread for each change, until `stop` is requested. Throws only if the
  /// first read fails. Later failures are logged and retried.
  void watch(const std::function<void(const RingEvent&)>& on_event, const std::stop_token& stop);

  /// Declares that the ring is new, so that its nodes do not wait a lease for members that the
  /// store may have lost. Returns false, and changes nothing, if the ring is already in use. Throws
  /// `Error` if the store records a node from before a data loss.
  ///
  /// Call it once, when the ring is created. After a total data loss it would allow two owners.
  bool initialize_ring(const std::stop_token& stop = {});

  /// Requests that running members change their weight to `weight`, and returns them. `node` is a
  /// member id, `host:pid`, or a host name to select all its nodes. Weight 0 drains them.
  ///
  /// Throws `ConfigError` if `node` is unknown, ambiguous or a legacy node, and `Error` if no
  /// working node would remain.
  std::vector<NodeName> request_weight(std::string_view node, double weight,
                                       const std::stop_token& stop = {});

 private:
  class HASHRING_HIDDEN Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hashring
