// The hashers scenario: a hasher's batch call compared with one call for each key.

#include <fmt/format.h>
#include <hashring/hasher.h>
#include <hashring/module.h>

#include <set>

#include "harness/keys.h"
#include "harness/throw_unless.h"
#include "harness/timing.h"
#include "scenarios/scenarios.h"

namespace hashring::bench {

void measure_hashers(ScenarioRun& run) {
  const std::set<std::string> hasher_names{run.get_options().hasher, "xxhash", "crc32"};
  for (const std::string& hasher_name : hasher_names) {
    const auto hasher = Modules().load<Hasher>(hasher_name);
    for (const KeyFormat format : key_formats) {
      const std::string case_name = fmt::format("{}, {}", hasher_name, get_format_name(format));
      run.log_progress(case_name);
      const auto key_strings = make_keys(format, run.select_by_mode<std::size_t>(100'000, 200));
      const std::vector<std::string_view> keys(key_strings.begin(), key_strings.end());
      std::vector<Point> single_call_points(keys.size());
      std::vector<Point> batch_points(keys.size());
      const double single_call_ns = measure_ns_per_call(run, keys.size(), [&] {
        for (std::size_t i = 0; i < keys.size(); ++i) {
          single_call_points[i] = hasher->ring_point(keys[i]);
        }
        return single_call_points.back();
      });
      const double batch_ns = measure_ns_per_call(run, keys.size(), [&] {
        hasher->ring_points(keys, batch_points);
        return batch_points.back();
      });
      throw_unless(single_call_points == batch_points,
                   "ring_points and ring_point returned different points ({})", case_name);
      run.add_row({.label = "ring_points, " + case_name,
                   .unit = "ns",
                   .value = batch_ns,
                   .peer_value = single_call_ns,
                   .peer_name = "hashring's ring_point"});
    }
  }
}

}  // namespace hashring::bench
