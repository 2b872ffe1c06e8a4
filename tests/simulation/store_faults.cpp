// Injects faults into the store. Rollbacks are limited to those that docs/guarantees.md covers; all
// other faults are unrestricted.

#include <algorithm>
#include <array>

#include "protocol/transactions.h"
#include "simulator.h"

namespace hashring::simulation {

using namespace std::chrono_literals;

void Simulator::initialize_ring() {
  MembershipCache cache;
  cache.apply_changes({}, serve_request(*primary_, {}).changes);
  Transaction transaction{cache.make_query()};
  add_verification(transaction, cache);
  serve_request(*primary_, {.transaction = transaction});
}

SimulatedServer& Simulator::add_server() {
  return servers_.emplace_back(std::to_string(servers_.size()),
                               StoreState{.max_log_size = max_log_size_});
}

// Tokens increase across a data loss only if the store's clock is not behind the issued revisions.
// If it is behind, either advance the clock, or disable the token check and test exclusivity alone.
void Simulator::correct_clock_or_disable_token_check() {
  const Duration lag = StoreTime(Duration(highest_revision_ + 1000)) - get_store_time();
  if (lag > 1ms && draw_chance(30)) {
    last_tokens_.reset();
  } else if (lag > 0s) {
    clock_offset_ += lag;
  }
}

void Simulator::inject_data_loss() {
  correct_clock_or_disable_token_check();
  switch (draw_below(8)) {
    case 0:
      ++event_counts_["flushes"];
      print_trace("server {} is flushed", primary_->identity);
      primary_->state = {.max_log_size = max_log_size_};
      return;
    case 1:
    case 2:
    case 3:
      return fail_over();
    case 4:
    case 5:
      return fail_back();
    default:
      return roll_back();
  }
}

// This also models a restart, as a failover to a server that is empty or has a backup.
void Simulator::fail_over() {
  SimulatedServer& former_primary = *primary_;
  primary_ = &add_server();
  if (!former_primary.backups.empty() && draw_chance(60)) {
    primary_->state = draw_chance(50)
                          ? former_primary.state
                          : former_primary.backups[draw_below(former_primary.backups.size())];
  }
  primary_->down_until = now_ + (draw_chance(60) ? Duration() : draw_duration(longest_lease_));
  const bool stays_writable = draw_chance(60);
  ++event_counts_[stays_writable ? "failovers from a writable primary" : "restarts and failovers"];
  print_trace("failover to server {}; the former primary {}", primary_->identity,
              stays_writable ? "stays writable" : "is down");
  if (!stays_writable) {
    former_primary.down_until = LocalTime::max();
    disconnect_nodes(former_primary);
  } else if (draw_chance(50)) {
    schedule_event(draw_duration(3 * longest_lease_ / 2), [this, primary = primary_] {
      if (primary_ == primary && now_ < LocalTime(5 * longest_lease_)) {
        correct_clock_or_disable_token_check();
        fail_back();
      }
    });
  }
}

void Simulator::fail_back() {
  SimulatedServer& former_primary = servers_[draw_below(servers_.size())];
  if (&former_primary != primary_ && former_primary.down_until != LocalTime::max() &&
      try_admit_rollback(former_primary.state)) {
    ++event_counts_["failbacks"];
    print_trace("failback to server {}", former_primary.identity);
    primary_ = &former_primary;
  }
}

void Simulator::roll_back() {
  if (primary_->backups.empty()) {
    return;
  }
  const StoreState backup = primary_->backups[draw_below(primary_->backups.size())];
  if (try_admit_rollback(backup)) {
    ++event_counts_["rollbacks"];
    print_trace("server {} is rolled back to {} {}", primary_->identity, backup.cursor.epoch,
                backup.cursor.revision);
    primary_->state = backup;
  }
}

void Simulator::disconnect_nodes(const SimulatedServer& server) {
  for (SimulatedNode& node : nodes_) {
    if (node.connection == &server && draw_chance(70)) {
      node.connection = nullptr;
    }
    if (node.subscription == &server) {
      end_subscription(node, draw_duration(node.timing.get_heartbeat_interval()));
    }
  }
}

// Returns whether a rollback to `backup` is covered by the guarantees: `backup` must have a member,
// and be older than the last renewal of each node that is in its epoch. If so, adds one of its
// members to `unprovable_crashes_`.
bool Simulator::try_admit_rollback(const StoreState& backup) {
  // If the clock was set back, the restored store may reuse the lost revisions for other writes.
  const bool is_clock_behind = get_store_time() < StoreTime(Duration(highest_revision_));
  const auto can_detect_rollback = [&](const SimulatedNode& node) {
    const Cursor& cursor = node.protocol.get_cache().get_cursor();
    if (!node.is_running || cursor.epoch != backup.cursor.epoch) {
      return true;
    }
    const auto lease = backup.leases.find(node.get_id());
    return (cursor.revision > backup.cursor.revision && !is_clock_behind) ||
           (lease != backup.leases.end() && node.acknowledged_sequence > lease->second.sequence);
  };
  if (backup.leases.empty() || !std::ranges::all_of(nodes_, can_detect_rollback)) {
    return false;
  }
  unprovable_crashes_.push_back(backup.leases.begin()->first);
  return true;
}

void Simulator::inject_clock_jump() {
  const std::array<Duration, 5> jump_sizes{longest_lease_ / 3, longest_lease_, 70s, 1h, 80ms};
  const Duration jump_size = jump_sizes.at(draw_below(jump_sizes.size()));
  const bool is_backward = draw_chance(50);
  ++event_counts_["clock jumps"];
  print_trace("the store's clock jumps {} by {} us", is_backward ? "back" : "forward",
              jump_size.count());
  clock_offset_ += is_backward ? -jump_size : jump_size;
  const auto is_on_other_server = [&](const SimulatedNode& node) {
    return node.is_running && node.connection != primary_;
  };
  if (is_backward && has_data_loss_ &&
      (primary_->state.cursor.revision < highest_revision_ ||
       (servers_.size() > 1 && std::ranges::any_of(nodes_, is_on_other_server)))) {
    last_tokens_.reset();
  }
}

}  // namespace hashring::simulation
