#include "node/neighbour_monitor.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace hashring {
namespace {

/// Large enough to include live neighbours to watch. If it includes only crashed ones, their
/// removal from the ring triggers a check of the next ones.
constexpr std::size_t max_checked_neighbours = 16;
constexpr std::size_t all_neighbours = std::numeric_limits<std::size_t>::max();
constexpr Duration deferred_check_delay = std::chrono::milliseconds(20);

}  // namespace

void NeighbourMonitor::update_neighbours(LocalTime now) {
  if (detector_ == nullptr || layout_ == protocol_->get_layout()) {
    return;
  }
  layout_ = protocol_->get_layout();
  std::vector<Neighbour> new_neighbours = find_neighbours(max_checked_neighbours);
  if (new_neighbours != neighbours_) {
    // Usually only the first neighbours are watched. After a change at a higher index the check is
    // deferred, so that it does not slow down the handover.
    const auto first_changed_index =
        std::ranges::mismatch(new_neighbours, neighbours_).in1 - new_neighbours.begin();
    const bool is_urgent =
        std::cmp_less(first_changed_index, CrashDetector::max_watched_neighbours);
    next_check_time_ = std::min(next_check_time_, is_urgent ? now : now + deferred_check_delay);
  }
  neighbours_ = std::move(new_neighbours);
}

std::optional<std::vector<Neighbour>> NeighbourMonitor::take_due_check(LocalTime now,
                                                                       bool has_hung_up) {
  if (now < next_check_time_ && !has_hung_up) {
    return std::nullopt;
  }
  next_check_time_ = LocalTime::max();
  return neighbours_;
}

std::vector<int> NeighbourMonitor::get_watched_descriptors() const {
  return detector_ != nullptr ? detector_->get_watched_descriptors() : std::vector<int>();
}

void NeighbourMonitor::check_neighbours(const std::vector<Neighbour>& neighbours) {
  const std::vector<MemberId> crashed_ids = detector_->detect_crashes(neighbours);
  std::optional<std::vector<Neighbour>> remaining_neighbours;
  protocol_.handle_event([&](LocalTime) {
    for (const MemberId& id : crashed_ids) {
      protocol_->on_crash_proven(id);
    }
    // The lock file of a crashed member is the proof of its crash until the ring has removed the
    // member. The files are therefore removed by the first later check that finds no crash.
    if (std::exchange(last_check_found_crash_, !crashed_ids.empty()) && crashed_ids.empty()) {
      remaining_neighbours = find_neighbours(all_neighbours);
    }
  });
  if (remaining_neighbours) {
    detector_->remove_stale_lock_files(*remaining_neighbours);
  }
}

void NeighbourMonitor::remove_lock_files() const {
  if (detector_ == nullptr) {
    return;
  }
  detector_->remove_lock_file();
  std::unique_lock lock = protocol_.lock();
  if (protocol_->get_membership().has_ever_joined()) {
    const std::vector<Neighbour> neighbours = find_neighbours(all_neighbours);
    lock.unlock();
    detector_->remove_stale_lock_files(neighbours);
  }
}

std::vector<Neighbour> NeighbourMonitor::find_neighbours(std::size_t max_count) const {
  const auto& members = protocol_->get_cache().get_members();
  std::vector<Neighbour> neighbours;
  auto member = members.upper_bound(protocol_->get_membership().get_id());
  for (std::size_t i = 0; i < members.size() && neighbours.size() < max_count; ++i, ++member) {
    member = member == members.end() ? members.begin() : member;
    const std::string& lock_id = member->second.crash_lock;
    if (detector_->is_neighbour(lock_id) && lock_id != detector_->get_lock_id()) {
      neighbours.push_back({member->first, lock_id});
    }
  }
  return neighbours;
}

}  // namespace hashring
