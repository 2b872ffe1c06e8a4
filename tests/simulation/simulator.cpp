#include "simulator.h"

#include <hashring/store_codec.h>

#include <algorithm>
#include <array>

#include "ring/ranges.h"

namespace hashring::simulation {

using namespace std::chrono_literals;

Simulator::Simulator(std::uint64_t seed, std::shared_ptr<const WeightingPolicy> policy,
                     bool is_tracing, EventCounts& event_counts)
    : random_(seed),
      policy_(std::move(policy)),
      is_tracing_(is_tracing),
      event_counts_(event_counts),
      longest_lease_(std::array{1s, 2s, 6s, 60s}.at(draw_below(4))),
      has_mixed_leases_(longest_lease_ > 1s && draw_chance(30)),
      has_data_loss_(draw_chance(70)),
      has_clock_jumps_(draw_chance(45)),
      has_legacy_nodes_(draw_chance(15)),
      max_log_size_(draw_chance(50) ? 1 + draw_below(16) : 1000),
      clock_offset_(1'800'000'000s) {
  primary_ = &add_server();
}

void Simulator::run() {
  if (draw_chance(85)) {
    initialize_ring();
  }
  for (std::uint64_t count = 1 + draw_below(4); count > 0; --count) {
    schedule_event(draw_duration(longest_lease_ / 4), [this] { add_node(); });
  }
  // Inject faults in bursts, because most bugs require two faults in quick succession.
  const LocalTime fault_end_time = now_ + 5 * longest_lease_;
  for (std::uint64_t burst_count = 2 + draw_below(7); burst_count > 0; --burst_count) {
    const Duration burst_start = draw_duration(4 * longest_lease_);
    const Duration burst_duration =
        draw_duration(draw_chance(50) ? longest_lease_ : longest_lease_ / 20);
    for (std::uint64_t count = 1 + draw_below(5); count > 0; --count) {
      schedule_event(burst_start + draw_duration(burst_duration), [this] { inject_fault(); });
    }
  }
  run_until(fault_end_time);

  print_trace("fault injection ends");
  for (SimulatedNode& node : nodes_) {
    node.paused_until = node.drop_requests_until = node.drop_replies_until = node.flaky_until = {};
    process_backlog(node);
  }
  // Allow time for delayed requests, a recovery, the expiry of crashed members and the slowest
  // release.
  const LocalTime deadline = fault_end_time + 8 * longest_lease_ + 2s;
  while (now_ < deadline) {
    run_until(now_ + longest_lease_ / 6);
    if (std::ranges::none_of(nodes_, [](const SimulatedNode& node) {
          return node.is_running && !node.protocol.is_stopping() && node.protocol.get_weight() > 0;
        })) {
      add_node();
    } else if (is_ring_fully_owned()) {
      return;
    }
  }
  print_trace("store snapshot: {}", encode_delta(primary_->state.make_snapshot()));
  for (const SimulatedNode& node : nodes_) {
    print_trace("{}: running {}, settled {}, {} waiting ranges", node.get_id(), node.is_running,
                node.protocol.is_settled(), node.protocol.get_stats(now_).waiting_ranges);
  }
  throw InvariantViolation("some points have no owner eight leases after fault injection ended");
}

void Simulator::schedule_event(Duration delay, std::function<void()> event) {
  events_.emplace(now_ + std::max(delay, Duration()), std::move(event));
}

void Simulator::run_until(LocalTime end) {
  while (!events_.empty() && events_.begin()->first <= end) {
    const auto event = events_.extract(events_.begin());
    now_ = event.key();
    event.mapped()();
  }
  now_ = end;
}

Duration Simulator::draw_duration(Duration max) {
  return Duration(draw_below(static_cast<std::uint64_t>(max.count()) + 1));
}

void Simulator::check_exclusivity(const SimulatedNode& node, const Work& work) const {
  for (const SimulatedNode& other_node : nodes_) {
    for (const Work& other_work : other_node.work) {
      const bool is_exclusive = &other_node == &node || now_ < other_work.exclusive_until;
      if (&other_work != &work && is_exclusive &&
          other_work.claim.range.overlaps(work.claim.range)) {
        throw InvariantViolation(
            fmt::format("nodes {} and {} both work on point {}", node.number, other_node.number,
                        std::max(work.claim.range.first, other_work.claim.range.first)));
      }
    }
  }
}

void Simulator::check_token(const SimulatedNode& node, const Claim& claim) {
  if (!last_tokens_) {
    return;
  }
  SplitClaims previous_claims = split_claims(*last_tokens_, std::span(&claim.range, 1));
  for (const Claim& previous_claim : previous_claims.inside) {
    if (previous_claim.token >= claim.token) {
      throw InvariantViolation(
          fmt::format("node {} acquired token {} for point {}, whose previous token was {}",
                      node.number, claim.token, previous_claim.range.first, previous_claim.token));
    }
  }
  last_tokens_ = std::move(previous_claims.outside);
  last_tokens_->insert(std::ranges::lower_bound(*last_tokens_, claim), claim);
}

bool Simulator::is_ring_fully_owned() {
  MembershipCache store_cache;
  store_cache.apply_changes({}, serve_request(*primary_, {.read_only = true}).changes);
  const Layout& layout = *store_cache.get_layout();
  std::vector<Range> owned_ranges;
  for (std::uint32_t peer_index = 0; peer_index < layout.peers.size(); ++peer_index) {
    if (layout.peers[peer_index].legacy) {
      owned_ranges.append_range(layout.ring.ranges(peer_index));
    }
  }
  std::size_t live_count = 0;
  for (const SimulatedNode& node : nodes_) {
    if (node.is_running &&
        (!node.protocol.is_settled() || store_cache.find_member(node.get_id()) == nullptr)) {
      return false;
    }
    live_count += node.is_running ? 1 : 0;
    for (const Work& work : node.work) {
      if (work.state == Work::State::active && now_ < work.exclusive_until) {
        owned_ranges.push_back(work.claim.range);
      }
    }
  }
  return live_count == store_cache.get_members().size() &&
         merge_ranges(std::move(owned_ranges)) == std::vector{Range{0, last_point}};
}

}  // namespace hashring::simulation
