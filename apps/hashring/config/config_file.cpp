#include "config/config_file.h"

#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>
#include <toml++/toml.h>

#include <algorithm>
#include <fstream>
#include <system_error>

namespace hashring::command {
namespace {

std::string read_config_text(const std::string& path) {
  constexpr std::size_t max_file_size = 1U << 20U;
  std::string text(max_file_size + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad()) {
    const std::string reason = std::generic_category().message(errno);
    throw ConfigError(fmt::format("cannot read {}: {}", quote(path), reason));
  }
  text.resize(static_cast<std::size_t>(file.gcount()));
  if (text.size() > max_file_size) {
    throw ConfigError(fmt::format("the configuration file {} exceeds 1 MiB", quote(path)));
  }
  return text;
}

/// Returns the description of `error` without its excerpt of the file, which may be a password.
std::string_view redact_parse_error(const toml::parse_error& error) {
  const std::string_view text = error.description();
  return text.substr(0, std::min({text.find(", saw"), text.find(": '"), text.find(" sequence '")}));
}

bool is_known_setting(std::string_view name) {
  return std::ranges::contains(setting_table, name, &SettingDefinition::name);
}

/// Converts one parsed TOML document to a `ConfigFile`.
class ConfigReader {
 public:
  explicit ConfigReader(std::string path) : path_(std::move(path)) {}

  ConfigFile read_document(const toml::table& document) {
    for (const auto& [key, node] : document) {
      if (key == "settings") {
        read_module_tables(node);
      } else if (key == "command") {
        config_.worker_command =
            read_string_list(node, R"(command must be a list, as in ["program", "argument"])");
      } else if (key == "module-path" && node.is_array()) {
        const auto directories =
            read_string_list(node, "module-path must be a list of directories");
        add_setting(key, node, fmt::to_string(fmt::join(directories, ":")));
      } else {
        check_setting_name(key.str(), node);
        add_setting(key, node, read_scalar(key, node));
      }
    }
    return std::move(config_);
  }

 private:
  std::string format_origin(const toml::node& node) const {
    return fmt::format("{}:{}", path_, node.source().begin.line);
  }

  [[noreturn]] void throw_error(const toml::node& node, std::string_view message) const {
    throw ConfigError(fmt::format("{}: {}", format_origin(node), message));
  }

  void add_setting(std::string_view name, const toml::node& node, std::string value,
                   std::string_view module_kind = {}) {
    config_.settings.push_back(
        {std::string(name), std::move(value), format_origin(node), std::string(module_kind)});
  }

  void check_setting_name(std::string_view name, const toml::node& node) const {
    if (node.is_table() && std::ranges::contains(module_kinds, name)) {
      throw_error(node, fmt::format("module settings must be in [settings.{}]", name));
    }
    if (name == "config") {
      throw_error(node, "config cannot be set in a configuration file");
    }
    if (!is_known_setting(name)) {
      std::string suggestion = name == "password" ? "password-file" : std::string(name);
      std::ranges::replace(suggestion, '_', '-');
      const std::string hint = is_known_setting(suggestion) ? "did you mean " + suggestion + "?"
                                                            : "see hashring run --help";
      throw_error(node, fmt::format("unknown setting {} ({})", quote(name), hint));
    }
  }

  /// Returns the value of the setting `name` as text, in the form that a flag would have.
  std::string read_scalar(std::string_view name, const toml::node& node) const {
    if (const auto* text = node.as_string()) {
      return text->get();
    }
    if (const auto* integer = node.as_integer()) {
      return fmt::to_string(integer->get());
    }
    if (const auto* number = node.as_floating_point()) {
      return fmt::to_string(number->get());
    }
    if (const auto* boolean = node.as_boolean()) {
      return fmt::to_string(boolean->get());
    }
    throw_error(node, fmt::format("{} must be a string, a number, true or false", quote(name)));
  }

  /// Throws with `error_message` unless `node` is an array of strings.
  std::vector<std::string> read_string_list(const toml::node& node,
                                            std::string_view error_message) const {
    if (!node.is_array()) {
      throw_error(node, error_message);
    }
    std::vector<std::string> strings;
    for (const toml::node& element : *node.as_array()) {
      if (!element.is_string()) {
        throw_error(element, fmt::format("{}; each element must be a string", error_message));
      }
      strings.push_back(element.as_string()->get());
    }
    return strings;
  }

  /// Reads the tables [settings.KIND].
  void read_module_tables(const toml::node& tables) {
    const std::string error_message = fmt::format("module settings must be in [settings.{}]",
                                                  fmt::join(module_kinds, "], [settings."));
    if (!tables.is_table()) {
      throw_error(tables, error_message);
    }
    for (const auto& [module_kind, table] : *tables.as_table()) {
      if (!table.is_table() || !std::ranges::contains(module_kinds, module_kind.str())) {
        throw_error(table, error_message);
      }
      for (const auto& [key, node] : *table.as_table()) {
        add_setting(key, node, read_scalar(key, node), module_kind);
      }
    }
  }

  std::string path_;
  ConfigFile config_;
};

}  // namespace

ConfigFile read_config_file(const std::string& path) {
  try {
    return ConfigReader(path).read_document(toml::parse(read_config_text(path)));
  } catch (const toml::parse_error& error) {
    throw ConfigError(fmt::format("{}:{}: not valid TOML at column {}: {}", path,
                                  error.source().begin.line, error.source().begin.column,
                                  redact_parse_error(error)));
  }
}

}  // namespace hashring::command
