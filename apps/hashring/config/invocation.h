#pragma once

#include <hashring/settings.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/command_line.h"
#include "config/subcommand_syntax.h"

namespace hashring::command {

/// The input of a subcommand, merged from flags, environment variables and the configuration file.
struct Invocation {
  Settings settings;
  /// The settings of each module, by module kind.
  std::map<std::string, Settings, std::less<>> module_settings;
  /// The positional arguments. For `run`, the worker command.
  std::vector<std::string> arguments;
  /// The HASHRING_* environment variables that match no setting.
  std::vector<std::string> unknown_variables;

  Settings get_module_settings(std::string_view module_kind) const {
    const auto entry = module_settings.find(module_kind);
    return entry == module_settings.end() ? Settings() : entry->second;
  }
};

/// Merges the configuration file, the environment and `command_line`, in increasing precedence.
/// Throws `ConfigError` for an invalid file or an empty value.
///
/// It unsets the settings' environment variables, so that no child process inherits a password.
/// Call it before any thread starts.
Invocation build_invocation(const SubcommandSyntax& syntax, CommandLine command_line);

/// Returns the environment variable of a setting: HASHRING_MAX_KEYS for `max-keys`.
std::string to_variable_name(std::string_view setting_name);

}  // namespace hashring::command
