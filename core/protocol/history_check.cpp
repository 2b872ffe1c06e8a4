#include "protocol/history_check.h"

#include <algorithm>

namespace hashring {
namespace {

using namespace std::chrono_literals;

/// Allows a write that releases a range to include the acknowledgement.
constexpr Duration min_acknowledgement_delay = 10ms;
/// Staggers the members' acknowledgements in join order, so that usually only the first one is
/// written.
constexpr Duration acknowledgement_delay_per_member = 50ms;

}  // namespace

void HistoryCheck::update(const MembershipCache& cache, const MemberRecord& self, LocalTime now) {
  const auto count_earlier_members = [&] {
    return std::ranges::count_if(cache.get_members(), [&](const auto& member) {
      return member.second.join_revision < self.join_revision;
    });
  };
  has_passed_ = has_passed_ || cache.get_acknowledged_revision() >= self.join_revision ||
                count_earlier_members() == 0;
  const Revision covered_revision = std::max(cache.get_acknowledged_revision(), self.join_revision);
  if (!has_passed_ || cache.get_last_join_revision() <= covered_revision) {
    acknowledgement_time_ = LocalTime::max();
  } else if (!must_acknowledge()) {
    acknowledgement_time_ = now + min_acknowledgement_delay +
                            acknowledgement_delay_per_member * count_earlier_members();
  }
}

}  // namespace hashring
