#pragma once

#include <cstddef>
#include <limits>
#include <string_view>

#include "config/setting_table.h"

namespace hashring::command {

inline constexpr std::size_t any_argument_count = std::numeric_limits<std::size_t>::max();

/// The settings and the positional arguments that a subcommand accepts.
struct SubcommandSyntax {
  std::string_view name;
  std::string_view usage;
  std::string_view summary;
  /// A bit mask of `setting_group` values. `setting_group::common` is implied.
  unsigned setting_groups = 0;
  /// An exact count, or `any_argument_count`. It excludes the worker command of `run`.
  std::size_t argument_count = 0;

  bool accepts_group(unsigned group) const {
    return (group & (setting_groups | setting_group::common)) != 0;
  }
  /// Returns whether the arguments after `--` are a worker command, not positional arguments.
  bool accepts_worker_command() const { return accepts_group(setting_group::node); }
};

}  // namespace hashring::command
