#pragma once

#include <hashring/weighting.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <utility>
#include <vector>

namespace hashring::test {

/// Returns `key_count` keys on random points. The k-th highest cost is 1 / k^`zipf_exponent`, so by
/// default all costs are equal.
std::shared_ptr<const Workload> make_random_workload(std::size_t key_count, std::uint64_t seed,
                                                     double zipf_exponent = 0);

/// The configuration of a node in a `PolicyRing`.
struct NodeSpec {
  /// Null for a legacy node, which places 16 random points and never moves them.
  std::shared_ptr<const WeightingPolicy> policy{};
  double weight = 1;
  /// 0 means unlimited.
  std::uint64_t max_keys = 0;
  /// The node's key list, or null.
  std::shared_ptr<const Workload> workload{};
};

/// Simulates a ring whose nodes call their weighting policies as real nodes do, but in simulated
/// time and without a store or claims. A `node` is an index in the order of joining; removing a
/// node decrements the later indices. A *move* is one published change of a node's points.
class PolicyRing {
 public:
  /// The time that a move takes to reach the other nodes. Another move within this time fails its
  /// compare-and-swap.
  static constexpr Duration propagation_delay = std::chrono::milliseconds(2);

  struct Stats {
    /// The moves made in `run_until_stable`.
    std::uint64_t move_count = 0;
    /// The moves that failed their compare-and-swap.
    std::uint64_t conflict_count = 0;
    std::uint64_t metadata_update_count = 0;
    /// The work that changed owner, as a fraction of all work.
    double moved_share = 0;
  };

  /// Loads and moved work are measured with `reference_workload`, or by range length if it is null.
  explicit PolicyRing(std::uint64_t seed, std::shared_ptr<const Workload> reference_workload = {});

  /// Adds `count` nodes at the same instant. Of nodes with a policy, only the first places its
  /// points; the others conflict with it, and place theirs in `run_until_stable`.
  void add_nodes(const NodeSpec& spec, std::size_t count = 1);
  void remove_node(std::size_t node);
  /// Stops calling the policy of `node`, which remains a member.
  void suspend_node(std::size_t node) { members_[node].is_suspended = true; }
  void set_weight(std::size_t node, double weight);
  void set_workload(std::size_t node, std::shared_ptr<const Workload> workload);
  /// Sets the workload of every node, and the reference workload.
  void set_workload(const std::shared_ptr<const Workload>& workload);

  /// Lets the nodes rebalance until none changes its points, and returns the simulated time that
  /// this took. Throws `Error` if the ring does not converge.
  Duration run_until_stable();

  std::size_t get_node_count() const { return members_.size(); }
  const Layout& get_layout() const { return layout_; }
  const NodeSpec& get_node_spec(std::size_t node) const { return members_[node].spec; }
  std::size_t count_replicas(std::size_t node) const { return members_[node].points.size(); }
  PlacementContext make_context(std::size_t node) const;
  /// Returns the weight of `node` divided by the sum of all weights.
  double get_fair_share(std::size_t node) const;
  /// Returns each node's share of the work divided by its fair share.
  std::vector<double> compute_loads() const;
  /// Returns how many keys of the reference workload are assigned to each node.
  std::vector<std::uint64_t> count_keys_per_node() const;

  /// Returns the statistics since the previous call, and resets them.
  Stats collect_stats() { return std::exchange(stats_, {}); }
  /// Returns a number below `end` from the ring's seeded generator.
  std::size_t draw_random_index(std::size_t end) { return generator_() % end; }

 private:
  struct Member {
    NodeSpec spec;
    std::uint64_t seed = 0;
    std::vector<Point> points{};
    bool is_suspended = false;
    /// When the policy first returned a rebalance delay that has not elapsed yet.
    std::optional<Duration> pending_since{};
  };

  /// Returns the new points of `node`, sorted.
  std::vector<Point> compute_points(std::size_t node);
  void publish_points(std::size_t node, std::vector<Point> points);
  void publish_metadata();
  /// Returns the time and the index of each node that requests rebalancing, the earliest first.
  std::vector<std::pair<Duration, std::size_t>> schedule_rebalances(Duration now);
  /// Publishes the earliest move and returns its time, or `std::nullopt` if no node moves.
  std::optional<Duration> run_next_move(Duration now);
  /// Returns the share of the work from `start` to just before `end`, which may be `ring_size`.
  double get_share_between(std::uint64_t start, std::uint64_t end) const;
  double compute_moved_share(const Ring& old_ring, const Ring& new_ring) const;

  std::mt19937_64 generator_;
  std::shared_ptr<const Workload> reference_workload_;
  std::vector<Member> members_;
  Layout layout_;
  Stats stats_;
};

}  // namespace hashring::test
