#pragma once

#include <hashring/hasher.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/key_input.h"
#include "io/output.h"

namespace hashring::command {

/// Hashes the keys in `key_arguments`, or those on stdin if it is empty, and prints a line for
/// each. `append_line(output, key, point)` appends that line to `output`. It is a template
/// parameter so that the loop over the keys makes no indirect call.
template <typename AppendLine>
void print_key_results(std::span<const std::string> key_arguments, const Hasher& hasher,
                       AppendLine append_line) {
  std::vector<Point> points;
  std::string output;
  for_each_key_batch(key_arguments, [&](std::span<const std::string_view> keys) {
    points.resize(keys.size());
    hasher.ring_points(keys, points);
    output.clear();
    for (std::size_t i = 0; i < keys.size(); ++i) {
      append_line(output, keys[i], points[i]);
    }
    write_stdout(output);
  });
}

}  // namespace hashring::command
