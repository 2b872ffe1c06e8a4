#include "load_report.h"

#include <bit>
#include <cmath>

#include "cost_index.h"

namespace hashring::balanced {
namespace {

// The metadata has `share` in bits 0 to 31, `kind` in bits 32 to 39, and the tag above them.
constexpr unsigned kind_shift = 32;
constexpr unsigned tag_shift = 40;
/// Distinguishes this policy's metadata from that of other policies.
constexpr std::uint64_t policy_tag = 0xba1;

WorkAmount measure_self_work(const PlacementContext& context, const CostIndex& cost_index) {
  const Ring& ring = context.layout.ring;
  const auto replicas = ring.replicas();
  WorkAmount work;
  for (std::size_t i = 0; i < replicas.size(); ++i) {
    if (replicas[i].node == context.self_index) {
      work += cost_index.get_work({replicas[i].point, ring.length(i)});
    }
  }
  return work;
}

}  // namespace

std::uint64_t LoadReport::to_metadata() const {
  return (policy_tag << tag_shift) | (static_cast<std::uint64_t>(kind) << kind_shift) |
         std::bit_cast<std::uint32_t>(share);
}

LoadReport LoadReport::from_metadata(std::uint64_t metadata) {
  const LoadReport report{static_cast<Kind>(metadata >> kind_shift),
                          std::bit_cast<float>(static_cast<std::uint32_t>(metadata))};
  const bool is_valid = metadata >> tag_shift == policy_tag && report.kind <= Kind::over_max_keys &&
                        report.share >= 0 && report.share <= 2;
  return is_valid ? report : LoadReport{};
}

LoadReport make_load_report(const PlacementContext& context) {
  using enum LoadReport::Kind;
  const CostIndex cost_index(context.workload);
  if (!cost_index.has_key_list()) {
    return {no_key_list};
  }
  const WorkAmount work = measure_self_work(context, cost_index);
  const auto key_count = static_cast<std::uint64_t>(work.key_count);
  const Peer& self = context.layout.peers[context.self_index];
  LoadReport report{has_capacity, static_cast<float>(work.share)};
  if (self.limit > 0 && key_count >= self.limit) {
    report.kind = key_count == self.limit ? at_max_keys : over_max_keys;
  }
  const float published_share = LoadReport::from_metadata(self.metadata).share;
  if (std::abs(work.share - published_share) <= published_share * LoadReport::share_tolerance) {
    report.share = published_share;
  }
  return report;
}

}  // namespace hashring::balanced
