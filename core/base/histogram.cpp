#include <hashring/stats.h>

#include <algorithm>
#include <functional>

namespace hashring {

void Histogram::add(Duration duration) {
  const double seconds = std::chrono::duration<double>(duration).count();
  const auto bucket_index = std::ranges::lower_bound(bounds, seconds) - bounds.begin();
  ++buckets.at(static_cast<std::size_t>(bucket_index));
  sum += duration;
}

std::uint64_t Histogram::count() const {
  return std::ranges::fold_left(buckets, std::uint64_t{0}, std::plus());
}

}  // namespace hashring
