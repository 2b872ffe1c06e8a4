#pragma once

#include <vector>

namespace hashring::bench {

/// Returns the middle sample, or the lower of the two middle samples if their number is even.
/// Throws `Error` if `samples` is empty.
double compute_median(std::vector<double> samples);

}  // namespace hashring::bench
