#pragma once

// Operations on lists of ranges. Every list is sorted and disjoint, unless stated otherwise.

#include <hashring/types.h>

#include <algorithm>
#include <span>
#include <vector>

namespace hashring {

/// Appends `range` to `ranges`, or extends the last element if the two are adjacent or overlap.
inline void append_merged(std::vector<Range>& ranges, Range range) {
  if (!ranges.empty() && std::uint64_t{ranges.back().last} + 1 >= range.first) {
    ranges.back().last = std::max(ranges.back().last, range.last);
  } else {
    ranges.push_back(range);
  }
}

/// Sorts `ranges`, which may be in any order, and merges those that are adjacent or overlap.
inline std::vector<Range> merge_ranges(std::vector<Range> ranges) {
  std::ranges::sort(ranges);
  std::vector<Range> result;
  for (const Range range : ranges) {
    append_merged(result, range);
  }
  return result;
}

/// Returns the ranges of `claims`, with adjacent ones merged.
inline std::vector<Range> get_covered_ranges(std::span<const Claim> claims) {
  std::vector<Range> result;
  for (const Claim& claim : claims) {
    append_merged(result, claim.range);
  }
  return result;
}

/// Splits `range` at the boundaries of `mask`, and calls `visit(part, is_inside_mask)` for each
/// part in ascending order.
template <typename Visit>
void split_range(Range range, std::span<const Range> mask, Visit visit) {
  std::uint64_t next_point = range.first;
  auto mask_range = std::ranges::lower_bound(mask, range.first, {}, &Range::last);
  for (; mask_range != mask.end() && mask_range->first <= range.last; ++mask_range) {
    if (next_point < mask_range->first) {
      visit(Range{static_cast<Point>(next_point), mask_range->first - 1}, false);
    }
    const Range intersection{std::max(range.first, mask_range->first),
                             std::min(range.last, mask_range->last)};
    visit(intersection, true);
    next_point = std::uint64_t{intersection.last} + 1;
  }
  if (next_point <= range.last) {
    visit(Range{static_cast<Point>(next_point), range.last}, false);
  }
}

struct SplitClaims {
  std::vector<Claim> inside;
  std::vector<Claim> outside;
};

/// Returns the parts of `claims` inside and outside `mask`. Each part keeps its claim's token.
inline SplitClaims split_claims(std::span<const Claim> claims, std::span<const Range> mask) {
  SplitClaims parts;
  for (const Claim& claim : claims) {
    split_range(claim.range, mask, [&](Range part, bool is_inside) {
      (is_inside ? parts.inside : parts.outside).push_back({part, claim.token});
    });
  }
  return parts;
}

/// Returns the fraction of the ring that `claims` cover, from 0 to 1.
inline double get_ring_share(std::span<const Claim> claims) {
  std::uint64_t point_count = 0;
  for (const Claim& claim : claims) {
    point_count += claim.range.size();
  }
  return static_cast<double>(point_count) / static_cast<double>(ring_size);
}

}  // namespace hashring
