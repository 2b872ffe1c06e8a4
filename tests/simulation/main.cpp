// `hashring-simulate FIRST-SEED LAST-SEED [POLICY]` runs one simulation for each seed in that
// range. If the range has only one seed, it prints a trace of every event.

#include <fmt/format.h>
#include <hashring/module.h>

#include <iostream>
#include <span>

#include "simulator.h"
#include "util/text.h"

namespace hashring::simulation {
namespace {

constexpr int max_failure_count = 10;

/// A policy that causes frequent handovers and placement conflicts. It chooses a few points on a
/// coarse grid, so that nodes often choose the same point, and chooses again when the number of
/// nodes changes.
class ChurnPolicy final : public WeightingPolicy {
 public:
  std::optional<Duration> get_rebalance_delay(const PlacementContext& context) const override {
    const bool has_range = context.layout.ring.shares(context.self_index + 1).back() > 0;
    return has_range && hash_context(context) % 4 != 0
               ? std::nullopt
               : std::optional(Duration(hash_context(context) % 30'000));
  }

  std::vector<Point> compute_points(const PlacementContext& context) const override {
    std::minstd_rand random(static_cast<std::uint32_t>(hash_context(context)));
    std::vector<Point> points{static_cast<Point>(context.seed)};
    for (auto count = random() % 3; count > 0; --count) {
      points.push_back(static_cast<Point>(random() % 17 * (ring_size / 16) - random() % 2));
    }
    return points;
  }

 private:
  /// Returns a pseudorandom value that depends only on the node's seed and the number of nodes.
  static std::uint64_t hash_context(const PlacementContext& context) {
    return (context.seed * (2 * context.layout.peers.size() + 1)) >> 20U;
  }
};

int run_simulations(std::span<char*> arguments) {
  const auto first_seed = parse_number<std::uint64_t>(arguments.size() > 2 ? arguments[1] : "");
  const auto last_seed = parse_number<std::uint64_t>(arguments.size() > 2 ? arguments[2] : "");
  if (!first_seed || !last_seed || *first_seed > *last_seed) {
    fmt::print(stderr, "usage: hashring-simulate FIRST-SEED LAST-SEED [POLICY]\n");
    return 2;
  }
  const std::string policy_name = arguments.size() > 3 ? arguments[3] : "";
  const std::shared_ptr<const WeightingPolicy> policy =
      policy_name.empty() ? std::make_shared<ChurnPolicy>()
                          : Modules().load<WeightingPolicy>(policy_name);
  int failure_count = 0;
  EventCounts event_counts;
  for (std::uint64_t seed = *first_seed; seed <= *last_seed; ++seed) {
    Simulator simulator(seed, policy, first_seed == last_seed, event_counts);
    try {
      simulator.run();
    } catch (const InvariantViolation& violation) {
      fmt::print("seed {0}: {1}; replay it with: hashring-simulate {0} {0} {2}\n", seed,
                 violation.what(), policy_name);
      if (++failure_count == max_failure_count) {
        break;
      }
    }
  }
  if (failure_count > 0) {
    return 1;
  }
  fmt::print("{} seeds passed, with these event counts:\n", *last_seed - *first_seed + 1);
  for (const auto& [event, count] : event_counts) {
    fmt::print("{:12} {}\n", count, event);
  }
  return 0;
}

}  // namespace
}  // namespace hashring::simulation

int main(int argc, char** argv) try {
  return hashring::simulation::run_simulations({argv, static_cast<std::size_t>(argc)});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
