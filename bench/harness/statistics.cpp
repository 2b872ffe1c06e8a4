#include "harness/statistics.h"

#include <algorithm>

#include "harness/throw_unless.h"

namespace hashring::bench {

double compute_median(std::vector<double> samples) {
  throw_unless(!samples.empty(), "cannot compute the median of 0 samples");
  std::ranges::sort(samples);
  return samples[(samples.size() - 1) / 2];
}

}  // namespace hashring::bench
