#include "migration.h"

#include <hashring/store_codec.h>

#include <map>

#include "util/text.h"

namespace hashring::local {
namespace {

Duration consume_duration(std::string_view& text, char separator) {
  return Duration(parse_number<Duration::rep>(consume_until(text, separator)).value_or(0));
}

}  // namespace

Revision parse_format_1_revision_floor(std::string_view content, bool is_from_current_boot) {
  // The first line is `1 CLOCK_OFFSET FLOOR ...`.
  std::string_view header = consume_until(content, '\n');
  consume_until(header, ' ');
  const Duration now = LocalClock::now().time_since_epoch() + consume_duration(header, ' ');
  const Revision revision_floor = parse_number<Revision>(consume_until(header, ' ')).value_or(0);

  // The next lines, up to an empty one, are `ID HEARTBEAT ...`.
  std::map<std::string_view, Duration> heartbeats;
  for (std::string_view line; !(line = consume_until(content, '\n')).empty();) {
    const std::string_view id = consume_until(line, ' ');
    heartbeats[id] = consume_duration(line, ' ');
  }
  // The last section, up to an empty line, has a header and then `u ID =LEASE,...` for each member.
  Duration max_remaining_lease{};
  for (std::string_view line; !(line = consume_until(content, '\n')).empty();) {
    if (consume_until(line, ' ') == "u") {
      const Duration heartbeat = heartbeats[consume_until(line, ' ')];
      consume_until(line, '=');
      max_remaining_lease =
          std::max(max_remaining_lease, heartbeat + consume_duration(line, ',') - now);
    }
  }
  if (is_from_current_boot && max_remaining_lease > Duration::zero()) {
    throw_migration_pending(max_remaining_lease);
  }
  return revision_floor;
}

}  // namespace hashring::local
