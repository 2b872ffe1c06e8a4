#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/setting_table.h"
#include "config/subcommand_syntax.h"

namespace hashring::command {

struct CommandLine {
  std::vector<SettingValue> settings;
  /// The positional arguments. For `run`, the worker command.
  std::vector<std::string> arguments;
  /// Set if the user passed --help. The other members are then empty.
  std::optional<std::string> help_text;
};

/// Parses the `arguments` that follow the subcommand's name. Throws `ConfigError` if they do not
/// match `syntax`.
CommandLine parse_command_line(const SubcommandSyntax& syntax, std::vector<std::string> arguments);

/// Quotes `argument` for an error message, without any part that may be a password.
std::string redact_argument(std::string_view argument);

}  // namespace hashring::command
