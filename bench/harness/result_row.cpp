#include "harness/result_row.h"

namespace hashring::bench {

std::optional<double> ResultRow::get_ratio() const {
  if (!peer_value) {
    return std::nullopt;
  }
  // This case includes 0 / 0.
  if (*peer_value == value) {
    return 1;
  }
  return is_higher_better ? value / *peer_value : *peer_value / value;
}

std::optional<bool> ResultRow::is_target_met() const {
  if (!target) {
    return std::nullopt;
  }
  const auto [kind, threshold] = *target;
  if (kind == Target::Kind::max_value) {
    return value <= threshold;
  }
  if (kind == Target::Kind::min_value) {
    return value >= threshold;
  }
  if (!peer_value) {
    return std::nullopt;
  }
  return *get_ratio() >= (kind == Target::Kind::min_speedup ? threshold : 1 / threshold);
}

}  // namespace hashring::bench
