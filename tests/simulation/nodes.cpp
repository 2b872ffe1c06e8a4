// Simulates each node's driver, and an application that needs time to stop its work.

#include <algorithm>

#include "ring/ranges.h"
#include "simulator.h"

namespace hashring::simulation {

using namespace std::chrono_literals;

void Simulator::add_node() {
  const int number = static_cast<int>(nodes_.size());
  const Duration lease = has_mixed_leases_ && draw_chance(50)
                             ? std::max<Duration>(1s, longest_lease_ / 6)
                             : longest_lease_;
  Logger log;
  if (is_tracing_) {
    log = Logger(
        [this, number](const LogRecord& record) { print_trace("{}: {}", number, record.message); });
  }
  // After a total data loss no record has the longest lease, so `recovery_wait` must be at least
  // that long.
  SimulatedNode& node = nodes_.emplace_back(
      number, NodeProtocol::Config{.process = fmt::format("n:{}", number),
                                   .lease = lease,
                                   .recovery_wait = has_data_loss_ ? longest_lease_ : lease,
                                   .hasher = "h",
                                   .seed = random_(),
                                   .log = log});
  node.max_release_time = draw_chance(30) ? 2 * longest_lease_ : 5ms;
  if (draw_chance(10)) {
    ++event_counts_["slow links"];
    node.link_delay = draw_duration(std::min(node.timing.get_request_timeout() / 3, lease / 20));
  }
  print_trace("node {} starts, with a lease of {} us and a link delay of {} us", number,
              lease.count(), node.link_delay.count());
  subscribe(node);
  drive_node(node);
}

void Simulator::deliver_event(SimulatedNode& node, std::function<void()> event) {
  if (node.is_running) {
    node.backlog.push_back(std::move(event));
    process_backlog(node);
  }
}

void Simulator::process_backlog(SimulatedNode& node) {
  while (node.is_running && now_ >= node.paused_until && !node.backlog.empty()) {
    const std::function<void()> event = std::move(node.backlog.front());
    node.backlog.pop_front();
    event();
    drive_node(node);
  }
}

void Simulator::drive_node(SimulatedNode& node) {
  NodeProtocol& protocol = node.protocol;
  if (protocol.get_join_error() && !protocol.get_membership().has_ever_joined()) {
    protocol.stop(now_);  // `Node::start` does the same before it throws.
  }
  const ProtocolOutput output = protocol.advance(now_);
  end_work(node, output.lost, Work::State::lost);
  end_work(node, output.released, Work::State::released);
  for (Work& work : node.work) {
    work.state = output.lease_expired ? Work::State::lost : work.state;
  }
  extend_exclusivity(node);
  if (output.acquired) {
    begin_work(node);
  }
  if (protocol.is_finished()) {
    node.is_running = false;
    return;
  }
  if (const std::optional<PlacementJob> job = protocol.take_placement_job(now_)) {
    start_placement_job(node, *job);
  }
  if (std::optional<StoreRequest> request = protocol.take_request(now_)) {
    send_request(node, std::move(*request));
  }
  const LocalTime wake_time =
      std::min({protocol.get_next_request_time(), protocol.get_next_placement_time(),
                protocol.get_deadline().value_or(LocalTime::max())});
  if (wake_time < node.wake_time) {
    node.wake_time = wake_time;
    schedule_event(wake_time - now_, [this, &node, wake_time] {
      if (node.wake_time == wake_time) {
        node.wake_time = LocalTime::max();
        deliver_event(node, [] {});
      }
    });
  }
}

void Simulator::start_placement_job(SimulatedNode& node, const PlacementJob& job) {
  const Duration run_time = draw_duration(draw_chance(99) ? 200us : longest_lease_ / 2);
  schedule_event(run_time, [this, &node, result = run_placement_job(*policy_, job, {})] {
    deliver_event(node, [this, &node, result] { node.protocol.on_placement(result, now_); });
  });
}

// Extends `exclusive_until` after a renewal. This includes lost work, which stays exclusive while
// its member's record is in the store.
void Simulator::extend_exclusivity(SimulatedNode& node) {
  const std::optional<LocalTime> deadline = node.protocol.get_deadline();
  if (!deadline) {
    return;
  }
  const LocalTime exclusive_until = *deadline + node.timing.get_stop_margin();
  const std::string& epoch = node.protocol.get_cache().get_cursor().epoch;
  for (Work& work : node.work) {
    if (work.exclusive_until != exclusive_until && work.member == node.get_id() &&
        (work.state != Work::State::lost || work.epoch == epoch)) {
      const bool had_expired = now_ >= std::exchange(work.exclusive_until, exclusive_until);
      work.epoch = epoch;
      if (had_expired && now_ < exclusive_until) {
        check_exclusivity(node, work);
      }
    }
  }
}

void Simulator::end_work(SimulatedNode& node, const std::vector<Claim>& claims, Work::State state) {
  for (const Claim& claim : claims) {
    std::vector<Work> new_work;
    for (const Work& work : node.work) {
      split_range(work.claim.range, std::span(&claim.range, 1), [&](Range part, bool is_ending) {
        new_work.push_back(work);
        new_work.back().claim.range = part;
        new_work.back().state = is_ending ? state : work.state;
      });
    }
    node.work = std::move(new_work);
    const Duration release_time = draw_duration(draw_chance(50) ? node.max_release_time : 1ms);
    schedule_event(release_time, [this, &node, range = claim.range] {
      deliver_event(node, [this, &node, range] {
        std::erase_if(node.work,
                      [&](const Work& work) { return work.claim.range.overlaps(range); });
        node.protocol.on_drained(range, now_);
      });
    });
  }
}

void Simulator::begin_work(SimulatedNode& node) {
  std::vector<Range> active_ranges;
  for (const Work& work : node.work) {
    if (work.state == Work::State::active) {
      active_ranges.push_back(work.claim.range);
    }
  }
  for (const Claim& claim :
       split_claims(node.protocol.get_active_claims(), merge_ranges(active_ranges)).outside) {
    print_trace("node {} starts work on {}-{} with token {}", node.number, claim.range.first,
                claim.range.last, claim.token);
    node.work.push_back({claim, Work::State::active, node.get_id(),
                         node.protocol.get_cache().get_cursor().epoch,
                         *node.protocol.get_deadline() + node.timing.get_stop_margin()});
    check_exclusivity(node, node.work.back());
    check_token(node, claim);
    ++event_counts_["acquisitions"];
  }
}

}  // namespace hashring::simulation
