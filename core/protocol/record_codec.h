#pragma once

// Encodes records as space-separated `tag=value` fields. Every decoder skips unknown tags, throws
// `StoreError` for a malformed value, and throws `ConfigError` if a record requires a newer reader.
// A `revision` parameter is the revision at which the text was written.

#include <optional>
#include <string>
#include <string_view>

#include "protocol/records.h"

namespace hashring {

std::string encode_member(const MemberRecord& record);
MemberRecord decode_member(std::string_view text, Revision revision);

/// Encodes the fields in which `record` differs from `base`, the record stored at `base.revision`.
std::string encode_member_patch(const MemberRecord& base, const MemberRecord& record);

struct PatchEffect {
  bool points_changed = false;
  /// True if a field that `Peer` exposes has changed.
  bool peer_changed = false;
};

/// Applies `patch` to `record`. Returns `std::nullopt`, and leaves `record` unchanged, if the patch
/// is based on another revision of the record.
std::optional<PatchEffect> apply_member_patch(MemberRecord& record, std::string_view patch,
                                              Revision revision);

std::string encode_header(const std::string& verified_epoch);
HeaderRecord decode_header(std::string_view text, Revision revision);

std::string encode_weight_request(double weight);
WeightRequest decode_weight_request(std::string_view text, Revision revision);

std::string encode_departure(const DepartureRecord& record);
DepartureRecord decode_departure(std::string_view text);

}  // namespace hashring
