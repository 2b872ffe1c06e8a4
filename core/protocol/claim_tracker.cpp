#include "protocol/claim_tracker.h"

#include <algorithm>

#include "ring/ranges.h"

namespace hashring {

std::vector<Claim> ClaimTracker::set_assigned_ranges(std::span<const Range> assigned,
                                                     LocalTime now) {
  std::vector<Entry> new_entries;
  std::vector<Claim> released;
  std::vector<Range> claimed;
  for (const Entry& entry : entries_) {
    append_merged(claimed, entry.claim.range);
    if (entry.state >= State::draining) {
      new_entries.push_back(entry);
      continue;
    }
    split_range(entry.claim.range, assigned, [&](Range part, bool is_assigned) {
      const Claim claim{part, entry.claim.token};
      if (is_assigned) {
        new_entries.push_back({claim, entry.state, entry.start_time});
      } else if (entry.state == State::active) {
        new_entries.push_back({claim, State::draining, now});
        released.push_back(claim);
      } else {
        has_unwritten_changes_ = true;
      }
    });
  }
  for (const Range range : assigned) {
    split_range(range, claimed, [&](Range part, bool is_claimed) {
      if (!is_claimed) {
        new_entries.push_back({{part, 0}, State::unsent, now});
        has_unwritten_changes_ = true;
      }
    });
  }
  std::ranges::sort(new_entries, {}, &Entry::claim);
  entries_ = std::move(new_entries);
  return released;
}

std::vector<Claim> ClaimTracker::prepare_write() {
  std::vector<Claim> claims;
  bool previous_was_activated = false;
  for (Entry& entry : entries_) {
    if (entry.state == State::orphaned) {
      continue;
    }
    if (entry.state == State::unsent) {
      entry.state = State::sent;
    }
    // Merge adjacent active or draining claims under the smaller token. Every waiting member has a
    // larger token than both, so it stays blocked.
    const bool was_activated = entry.state >= State::active;
    if (was_activated && previous_was_activated &&
        claims.back().range.last + 1 == entry.claim.range.first) {
      claims.back().range.last = entry.claim.range.last;
      claims.back().token = std::min(claims.back().token, entry.claim.token);
    } else {
      claims.push_back(entry.claim);
    }
    previous_was_activated = was_activated;
  }
  has_unwritten_changes_ = false;
  return claims;
}

void ClaimTracker::confirm_write(Token token) {
  for (Entry& entry : entries_) {
    if (entry.state == State::sent) {
      entry.state = State::waiting;
      entry.claim.token = token;
    }
  }
}

void ClaimTracker::mark_write_unconfirmed() {
  for (Entry& entry : entries_) {
    if (entry.state == State::sent) {
      entry.state = State::unsent;
    }
  }
  has_unwritten_changes_ = true;
}

void ClaimTracker::reissue_waiting_claims() {
  for (Entry& entry : entries_) {
    if (entry.state == State::waiting) {
      entry.state = State::unsent;
      entry.claim.token = 0;
      has_unwritten_changes_ = true;
    }
  }
}

std::vector<Claim> ClaimTracker::activate_claims(std::span<const Range> ranges, LocalTime now) {
  std::vector<Entry> new_entries;
  std::vector<Claim> activated;
  for (const Entry& entry : entries_) {
    if (entry.state != State::waiting) {
      new_entries.push_back(entry);
      continue;
    }
    split_range(entry.claim.range, ranges, [&](Range part, bool is_activated) {
      new_entries.push_back({{part, entry.claim.token},
                             is_activated ? State::active : State::waiting,
                             entry.start_time});
      if (is_activated) {
        activated.push_back(new_entries.back().claim);
        acquisition_times_.add(now - entry.start_time);
      }
    });
  }
  entries_ = std::move(new_entries);
  return activated;
}

void ClaimTracker::mark_drained(Range range, LocalTime now) {
  const auto entry = std::ranges::lower_bound(entries_, Claim{range, 0}, {}, &Entry::claim);
  if (entry != entries_.end() && entry->claim.range == range && entry->state >= State::draining) {
    release_times_.add(now - entry->start_time);
    has_unwritten_changes_ = has_unwritten_changes_ || entry->state == State::draining;
    entries_.erase(entry);
  }
}

void ClaimTracker::drop_inactive_claims() {
  std::erase_if(entries_, [](const Entry& entry) { return entry.state < State::active; });
  has_unwritten_changes_ = true;
}

void ClaimTracker::orphan_claims() {
  drop_inactive_claims();
  for (Entry& entry : entries_) {
    entry.state = State::orphaned;
  }
}

std::vector<LocalTime> ClaimTracker::get_drain_start_times() const {
  std::vector<LocalTime> times;
  for (const Entry& entry : entries_) {
    if (entry.state >= State::draining) {
      times.push_back(entry.start_time);
    }
  }
  return times;
}

std::vector<Claim> ClaimTracker::get_claims_in_state(State state) const {
  std::vector<Claim> claims;
  for (const Entry& entry : entries_) {
    if (entry.state == state) {
      claims.push_back(entry.claim);
    }
  }
  return claims;
}

}  // namespace hashring
