#pragma once

// The records that nodes keep in the store. docs/format.md describes their keys and their text.

#include <hashring/store.h>
#include <hashring/types.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hashring {

/// `host:pid:<8 hex>`. It is also the key of the member's record.
using MemberId = std::string;

/// The key of the `HeaderRecord`, which identifies the verified epoch.
inline constexpr const char* header_key = "ring";
/// The key of an empty record that every change of points or members rewrites. A placement is
/// conditional on this record's revision.
inline constexpr const char* layout_key = "layout";
/// Each of these key prefixes is followed by a member id.
inline constexpr std::string_view weight_key_prefix = "weight/";
inline constexpr std::string_view departure_key_prefix = "departed/";

/// The reasons for a member's removal. They are sent as the `Write::patch` that erases its record.
inline constexpr const char* reason_left = "left";
inline constexpr const char* reason_expired = "expired";
inline constexpr const char* reason_crashed = "crashed";

inline bool is_member_key(std::string_view key) {
  return !key.contains('/') && std::ranges::count(key, ':') == 2;
}

inline std::string make_key(std::string_view prefix, const MemberId& id) {
  return std::string(prefix) + id;
}

struct MemberRecord {
  Duration lease{};
  std::string hasher{};
  /// Identifies the lock that proves the member's crash, or is empty.
  std::string crash_lock{};
  double weight = 0;
  /// The revision of the last weight request that the member applied.
  Revision weight_revision = 0;
  std::uint64_t max_keys = 0;
  /// Published by the member's weighting policy.
  std::uint64_t metadata = 0;
  bool stopping = false;
  /// The revision of the member's join. The join writes 0, which decodes as that write's revision.
  Revision join_revision = 0;
  /// The member acknowledges the joins up to this revision: see `HistoryCheck`.
  Revision acknowledged_revision = 0;
  /// A resume writes these two: the digest of the member ids, and the longest lease, of the last
  /// verified epoch that the member cached.
  std::uint64_t members_digest = 0;
  Duration longest_lease{};
  /// Sorted and distinct.
  std::vector<Point> points{};
  /// Sorted and disjoint. Token 0 marks a new claim, and decodes as the write's revision.
  std::vector<Claim> claims{};
  /// The revision of the last write. The store keeps it, so it is not encoded.
  Revision revision = 0;

  bool operator==(const MemberRecord&) const = default;
};

struct HeaderRecord {
  std::string verified_epoch{};
  Revision revision = 0;
};

/// An operator's request to change a member's weight.
struct WeightRequest {
  double weight = 0;
  Revision revision = 0;
};

/// Written by a member of an earlier epoch that leaves while the current epoch is unverified.
struct DepartureRecord {
  std::string epoch{};
  /// Whether the member still had its lease when it reached the epoch.
  bool had_lease = false;
  std::uint64_t members_digest = 0;
  Duration longest_lease{};
  /// The claims that the member resumed and then released.
  std::vector<Claim> claims{};
};

}  // namespace hashring
