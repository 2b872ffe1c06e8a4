#include "config/invocation.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "config/config_file.h"
#include "util/text.h"

namespace hashring::command {
namespace {

constexpr std::string_view variable_prefix = "HASHRING_";

/// Returns the settings that the environment defines, and unsets their variables.
std::vector<SettingValue> consume_setting_variables() {
  std::vector<SettingValue> values;
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs yet.
  for (const SettingDefinition& setting : setting_table) {
    const std::string variable = to_variable_name(setting.name);
    if (const char* value = std::getenv(variable.c_str()); value != nullptr && *value != '\0') {
      values.push_back({std::string(setting.name), value, variable});
    }
    ::unsetenv(variable.c_str());
  }
  // NOLINTEND(concurrency-mt-unsafe)
  return values;
}

/// Returns the names of the environment variables that begin with `variable_prefix`.
std::vector<std::string> list_prefixed_variables() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::string_view assignment = *entry; assignment.starts_with(variable_prefix)) {
      names.emplace_back(consume_until(assignment, '='));
    }
  }
  return names;
}

void apply_setting(Invocation& invocation, const SubcommandSyntax& syntax,
                   const SettingValue& setting) {
  std::string module_kind = setting.module_kind;
  if (module_kind.empty()) {
    const SettingDefinition& definition =
        *std::ranges::find(setting_table, setting.name, &SettingDefinition::name);
    // All subcommands can share one file or environment, so each ignores the others' settings.
    if (!syntax.accepts_group(definition.group)) {
      return;
    }
    invocation.settings.set(setting.name, setting.value, setting.origin);
    if (setting.value.empty() || setting.value.contains('\0')) {
      invocation.settings.reject(
          setting.name, definition.placeholder.empty() ? "true or false" : definition.placeholder);
    }
    module_kind = definition.module_kind;
  }
  if (!module_kind.empty()) {
    invocation.module_settings[module_kind].set(setting.name, setting.value, setting.origin);
  }
}

}  // namespace

Invocation build_invocation(const SubcommandSyntax& syntax, CommandLine command_line) {
  // A later element overrides an earlier one.
  std::vector<SettingValue> settings = consume_setting_variables();
  settings.append_range(command_line.settings);
  Invocation invocation{.arguments = std::move(command_line.arguments),
                        .unknown_variables = list_prefixed_variables()};

  const auto config_setting =
      std::find_if(settings.rbegin(), settings.rend(), [](const SettingValue& setting) {
        return setting.name == "config" && setting.module_kind.empty();
      });
  if (config_setting != settings.rend()) {
    ConfigFile file = read_config_file(config_setting->value);
    settings.insert(settings.begin(), file.settings.begin(), file.settings.end());
    if (syntax.accepts_worker_command() && invocation.arguments.empty()) {
      invocation.arguments = std::move(file.worker_command);
    }
  }
  for (const SettingValue& setting : settings) {
    apply_setting(invocation, syntax, setting);
  }
  return invocation;
}

std::string to_variable_name(std::string_view setting_name) {
  std::string variable(variable_prefix);
  for (const char c : setting_name) {
    variable += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  }
  return variable;
}

}  // namespace hashring::command
