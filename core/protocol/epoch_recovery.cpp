#include "protocol/epoch_recovery.h"

#include <algorithm>
#include <ranges>

#include "ring/ranges.h"

namespace hashring {
namespace {

/// Returns the FNV-1a hash of `id`, with a final mixing step. The digest of a set of ids is the sum
/// of their hashes.
std::uint64_t hash_member_id(const MemberId& id) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : id) {
    hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  }
  hash = (hash ^ (hash >> 32U)) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 29U);
}

auto get_current_departures(const MembershipCache& cache) {
  return cache.get_departures() | std::views::filter([&cache](const auto& entry) {
           return entry.second.epoch == cache.get_cursor().epoch;
         });
}

/// Returns whether the resumed and departed members' claims cover the whole ring. Active claims are
/// exclusive, so no unknown member can then own a point.
bool is_ring_covered(const MembershipCache& cache) {
  const auto visit_claims = [&](auto visit) {
    for (const auto& [id, member] : cache.get_members()) {
      std::ranges::for_each(member.claims, visit);
    }
    for (const auto& [id, departure] : get_current_departures(cache)) {
      std::ranges::for_each(departure.claims, visit);
    }
  };
  std::uint64_t point_count = 0;
  visit_claims([&](const Claim& claim) { point_count += claim.range.size(); });
  if (point_count < ring_size) {
    return false;
  }
  std::vector<Range> ranges;
  visit_claims([&](const Claim& claim) { ranges.push_back(claim.range); });
  return merge_ranges(std::move(ranges)) == std::vector{Range{0, last_point}};
}

/// Returns whether every resumed or departed member reports the digest of exactly the set of
/// resumed and departed members. Each working member's join was acknowledged by an earlier member,
/// so a missing member would appear in some digest.
///
/// This condition ends the recovery when claims do not cover the ring: with legacy nodes, or during
/// a handover.
bool have_all_members_reached_epoch(const MembershipCache& cache) {
  std::vector<std::uint64_t> digests;
  std::uint64_t expected_digest = 0;
  bool any_had_lease = !cache.get_members().empty();
  for (const auto& [id, member] : cache.get_members()) {
    digests.push_back(member.members_digest);
    expected_digest += hash_member_id(id);
  }
  for (const auto& [id, departure] : get_current_departures(cache)) {
    digests.push_back(departure.members_digest);
    expected_digest += hash_member_id(id);
    any_had_lease = any_had_lease || departure.had_lease;
  }
  return any_had_lease && std::ranges::count(digests, expected_digest) == std::ssize(digests);
}

}  // namespace

void EpochRecovery::on_new_epoch(const MembershipCache& cache, LocalTime now) {
  wait_start_time_ = now;
  verification_time_ = LocalTime::max();
  if (!cache.is_consistent()) {
    members_digest_ = 0;
  } else if (cache.is_verified()) {
    members_digest_ = 0;
    longest_lease_ = {};
    for (const auto& [id, member] : cache.get_members()) {
      members_digest_ += hash_member_id(id);
      longest_lease_ = std::max(longest_lease_, member.lease);
    }
  }
}

void EpochRecovery::on_reply(const MembershipCache& cache, const Changes& changes) {
  if (changes.no_earlier_members || have_all_members_reached_epoch(cache) ||
      is_ring_covered(cache)) {
    verification_time_ = wait_start_time_;
    return;
  }
  // `recovery_wait_` bounds the leases of unknown members. For known members, wait for their full
  // lease.
  verification_time_ = wait_start_time_ +
                       std::max({recovery_wait_, longest_lease_, get_longest_reported_lease(cache),
                                 cache.get_awaited_members().empty() ? Duration() : lease_});
}

bool has_earlier_members(const MembershipCache& cache) {
  return !cache.get_members().empty() || !cache.get_awaited_members().empty() ||
         !get_current_departures(cache).empty();
}

Duration get_longest_reported_lease(const MembershipCache& cache) {
  Duration longest_lease{};
  for (const auto& [id, member] : cache.get_members()) {
    longest_lease = std::max(longest_lease, member.longest_lease);
  }
  for (const auto& [id, departure] : get_current_departures(cache)) {
    longest_lease = std::max(longest_lease, departure.longest_lease);
  }
  return longest_lease;
}

}  // namespace hashring
