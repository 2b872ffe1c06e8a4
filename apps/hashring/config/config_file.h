#pragma once

#include <string>
#include <vector>

#include "config/setting_table.h"

namespace hashring::command {

struct ConfigFile {
  std::vector<SettingValue> settings;
  /// The value of the TOML key `command`.
  std::vector<std::string> worker_command;
};

/// Reads the TOML file at `path`. Throws `ConfigError` if it is unreadable or invalid. The message
/// has the path and the line number, but not the line's text, which may contain a password.
ConfigFile read_config_file(const std::string& path);

}  // namespace hashring::command
