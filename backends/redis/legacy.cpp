#include "legacy.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "util/text.h"
#include "util/utf8.h"

namespace hashring::redis {
namespace {

constexpr std::size_t max_member_size = 512;
constexpr std::size_t max_warnings_per_read = 10;
/// Scores such as `inf` are clamped to this, so that `StoreTime` arithmetic cannot overflow.
constexpr double max_score = 1e11;

/// Nearly all names are ASCII, and this check avoids the allocation in `is_valid_utf8`.
bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
}

}  // namespace

std::optional<LegacyReplica> decode_legacy_replica(std::string_view member, std::string_view score,
                                                   StoreTime now) {
  std::string_view name = member;
  const auto point = parse_number<Point>(consume_until(name, ':'));
  const auto seconds = parse_number<double>(score);
  if (!point || !seconds || std::isnan(*seconds) || member.size() > max_member_size ||
      std::ranges::count(name, ':') != 2 || (!is_ascii(name) && !is_valid_utf8(name))) {
    return std::nullopt;
  }
  const StoreTime heartbeat(Duration(std::llround(std::clamp(*seconds, 0.0, max_score) * 1e6)));
  return LegacyReplica{*point, std::string(name), heartbeat, heartbeat + legacy_lease <= now};
}

std::vector<LegacyReplica> LegacyReader::read_replicas(const std::vector<Value>& entries,
                                                       StoreTime now) {
  std::vector<LegacyReplica> replicas;
  std::set<std::string> warnings;
  for (std::size_t index = 0; index + 1 < entries.size(); index += 2) {
    const std::string& member = entries[index].get_string();
    if (auto replica = decode_legacy_replica(member, entries[index + 1].get_string(), now)) {
      replicas.push_back(std::move(*replica));
    } else {
      warnings.insert(fmt::format(
          "ignoring the ring's malformed member {}: it must be POINT:HOST:PID:ID in UTF-8, with a "
          "point below 2^32",
          quote(member.substr(0, 100))));
    }
  }
  std::ranges::sort(replicas, {}, [](const LegacyReplica& replica) {
    return std::tie(replica.point, replica.name);
  });
  const LegacyReplica* previous_replica = nullptr;
  for (const LegacyReplica& replica : replicas) {
    if (replica.expired) {
      continue;
    }
    if (previous_replica != nullptr && previous_replica->point == replica.point) {
      warnings.insert(fmt::format(
          "the legacy replicas {} and {} share the point {}, so one of their nodes claims the "
          "whole ring: restart it",
          quote(previous_replica->name), quote(replica.name), replica.point));
    }
    previous_replica = &replica;
  }
  log_new_warnings(std::move(warnings));
  return replicas;
}

void LegacyReader::log_new_warnings(std::set<std::string> warnings) {
  std::size_t new_warning_count = 0;
  for (const std::string& warning : warnings) {
    if (!previous_warnings_.contains(warning) && ++new_warning_count <= max_warnings_per_read) {
      log_.warning(warning);
    }
  }
  if (new_warning_count > max_warnings_per_read) {
    log_.warning(fmt::format("suppressed {} more warnings about invalid ring members",
                             new_warning_count - max_warnings_per_read));
  }
  previous_warnings_ = std::move(warnings);
}

}  // namespace hashring::redis
