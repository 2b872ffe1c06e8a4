#pragma once

#include <gtest/gtest.h>

#include "test_support/memory_store.h"
#include "test_support/scripted_member.h"

namespace hashring::test {

inline constexpr const char* member_a = "a:1:0000000a";
inline constexpr const char* member_b = "b:2:0000000b";

/// Writes the records of any number of members, each with a lease of 10 s.
class RingWriter : private ScriptedMember {
 public:
  explicit RingWriter(std::shared_ptr<MemoryStore> memory_store)
      : ScriptedMember(std::move(memory_store)) {
    record = {.lease = 10s, .hasher = "crc32", .weight = 1, .longest_lease = 10s};
  }

  /// Adds or replaces a member. A claim without a token becomes the newest claim.
  void put_member(const MemberId& member_id, std::vector<Point> points,
                  std::vector<Claim> claims = {}) {
    id = member_id;
    EXPECT_EQ(join_ring(std::move(points), std::move(claims)).status, CommitResult::Status::ok);
  }

  /// Writes a member after a data loss, without verifying the new epoch.
  void resume_member(const MemberId& member_id, std::vector<Point> points,
                     std::vector<Claim> claims) {
    id = member_id;
    record.claims = std::move(claims);
    refresh_cache();
    EXPECT_EQ(set_points(std::move(points)).status, CommitResult::Status::ok);
  }

  void remove_member(const MemberId& member_id) {
    id = member_id;
    leave_ring();
  }

  const MemberMap& get_members() const { return cache.get_members(); }
};

}  // namespace hashring::test
