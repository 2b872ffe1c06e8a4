#pragma once

// A deterministic simulation of a ring in virtual time. It runs the production `NodeProtocol` and
// `StoreState` with a simulated network, applications and faults, all generated from one seed.

#include <fmt/format.h>
#include <hashring/store_state.h>

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

#include "protocol/node_protocol.h"

namespace hashring::simulation {

/// Thrown when the simulation violates a guarantee of docs/guarantees.md.
class InvariantViolation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The work that a node's simulated application performs on one claim.
struct Work {
  enum class State : std::uint8_t { active, released, lost };

  Claim claim;
  State state = State::active;
  MemberId member;
  std::string epoch;
  /// No other node may start on the range before this time.
  LocalTime exclusive_until;
};

struct SimulatedServer {
  std::string identity;
  StoreState state;
  LocalTime down_until{};
  /// Earlier states, for failovers and rollbacks.
  std::vector<StoreState> backups{};
};

struct SimulatedNode {
  SimulatedNode(int node_number, NodeProtocol::Config config)
      : number(node_number), timing{config.lease}, protocol(std::move(config)) {}

  const MemberId& get_id() const { return protocol.get_membership().get_id(); }

  int number;
  Timing timing;
  NodeProtocol protocol;
  bool is_running = true;
  std::vector<Work> work;
  Duration max_release_time{};
  /// The latency added to every message, in each direction. It remains after fault injection ends.
  Duration link_delay{};

  LocalTime paused_until{};
  /// The events that arrived during a pause.
  std::deque<std::function<void()>> backlog;
  LocalTime drop_requests_until{};
  LocalTime drop_replies_until{};
  /// Until this time, messages are randomly dropped, delayed and reordered.
  LocalTime flaky_until{};

  /// The id of the request in flight, or 0 if there is none.
  std::uint64_t request_id = 0;
  std::uint64_t acknowledged_sequence = 0;
  /// The server of the open connection, or null. It does not change when the primary changes.
  SimulatedServer* connection = nullptr;
  SimulatedServer* subscription = nullptr;
  LocalTime last_push_time{};
  LocalTime wake_time = LocalTime::max();
};

/// The number of events of each kind, by name.
using EventCounts = std::map<std::string_view, std::uint64_t>;

class Simulator {
 public:
  Simulator(std::uint64_t seed, std::shared_ptr<const WeightingPolicy> policy, bool is_tracing,
            EventCounts& event_counts);

  /// Injects faults for five leases, and then runs without faults until every point has an owner.
  /// Throws `InvariantViolation` if a check fails.
  void run();

 private:
  // simulator.cpp: virtual time, random numbers and the invariant checks.
  void schedule_event(Duration delay, std::function<void()> event);
  void run_until(LocalTime end);
  std::uint64_t draw_below(std::uint64_t bound) { return random_() % bound; }
  bool draw_chance(unsigned percent) { return draw_below(100) < percent; }
  Duration draw_duration(Duration max);
  /// Throws `InvariantViolation` if `work` overlaps other work of `node`, or exclusive work of
  /// another node.
  void check_exclusivity(const SimulatedNode& node, const Work& work) const;
  /// Throws `InvariantViolation` unless the token of `claim` exceeds all earlier tokens on its
  /// range.
  void check_token(const SimulatedNode& node, const Claim& claim);
  bool is_ring_fully_owned();

  template <typename... Args>
  void print_trace(fmt::format_string<Args...> format, Args&&... args) const {
    if (is_tracing_) {
      fmt::print("{:10.6f} {}\n", std::chrono::duration<double>(now_ - LocalTime()).count(),
                 fmt::format(format, std::forward<Args>(args)...));
    }
  }

  // nodes.cpp: the driver and the application.
  void add_node();
  /// Runs `event` on `node`, or queues it if the node is paused. Does nothing if the node has
  /// exited.
  void deliver_event(SimulatedNode& node, std::function<void()> event);
  void process_backlog(SimulatedNode& node);
  /// Advances the node's protocol, applies its output, and schedules its next wake-up.
  void drive_node(SimulatedNode& node);
  void start_placement_job(SimulatedNode& node, const PlacementJob& job);
  void extend_exclusivity(SimulatedNode& node);
  void end_work(SimulatedNode& node, const std::vector<Claim>& claims, Work::State state);
  void begin_work(SimulatedNode& node);

  // network.cpp: requests, replies and pushes.
  void send_request(SimulatedNode& node, StoreRequest request);
  void receive_reply(SimulatedNode& node, SimulatedServer& server, const StoreRequest& request,
                     const CommitResult& result);
  CommitResult serve_request(SimulatedServer& server, const StoreRequest& request);
  void push_delta(SimulatedServer& server, const Delta& delta);
  void subscribe(SimulatedNode& node);
  void end_subscription(SimulatedNode& node, Duration backoff);
  Duration draw_latency(const SimulatedNode& node);
  bool is_dropped(const SimulatedNode& node, LocalTime drop_until);
  StoreTime get_store_time() const;

  // node_faults.cpp
  void inject_fault();
  /// Returns a random running node, or null if there is none.
  SimulatedNode* draw_running_node();
  void inject_node_fault(SimulatedNode& node);
  void crash_node(SimulatedNode& node);
  void request_weight(const SimulatedNode& node);
  void change_legacy_nodes();

  // store_faults.cpp
  void initialize_ring();
  SimulatedServer& add_server();
  void correct_clock_or_disable_token_check();
  void inject_data_loss();
  void fail_over();
  void fail_back();
  void roll_back();
  void disconnect_nodes(const SimulatedServer& server);
  bool try_admit_rollback(const StoreState& backup);
  void inject_clock_jump();

  std::mt19937_64 random_;
  const std::shared_ptr<const WeightingPolicy> policy_;
  const bool is_tracing_;
  EventCounts& event_counts_;
  LocalTime now_ = LocalTime(std::chrono::seconds(1));
  std::multimap<LocalTime, std::function<void()>> events_;

  // The parameters of the run, drawn from the seed.
  Duration longest_lease_;
  bool has_mixed_leases_;
  bool has_data_loss_;
  bool has_clock_jumps_;
  bool has_legacy_nodes_;
  std::size_t max_log_size_;

  std::list<SimulatedNode> nodes_;
  /// The counter for request ids, epoch nonces and legacy process ids.
  std::uint64_t last_unique_id_ = 0;

  std::deque<SimulatedServer> servers_;
  /// The server to which the store's address resolves.
  SimulatedServer* primary_ = nullptr;
  Duration clock_offset_;
  Revision highest_revision_ = 0;
  std::vector<LegacyReplica> legacy_replicas_;
  /// One member of each restored backup, whose crash is never reported. Otherwise the removal of
  /// crashed members could make that backup an empty ring.
  std::vector<MemberId> unprovable_crashes_;

  /// The token of each point's last owner. It is `std::nullopt`, which disables the token check,
  /// after the store's clock was set back across a data loss.
  std::optional<std::vector<Claim>> last_tokens_{std::in_place};
};

}  // namespace hashring::simulation
