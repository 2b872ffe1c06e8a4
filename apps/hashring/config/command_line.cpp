#include "config/command_line.h"

#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "util/text.h"

namespace hashring::command {
namespace {

/// Returns false for a negative number, which is a positional argument.
bool is_flag(std::string_view argument) {
  return argument.size() > 1 && argument[0] == '-' && (argument[1] < '0' || argument[1] > '9');
}

/// Parses the value of --set, which has the form KIND.NAME=VALUE.
SettingValue parse_module_setting(std::string_view assignment) {
  const bool has_value = assignment.contains('=');
  std::string_view name = consume_until(assignment, '=');
  const std::string_view module_kind = consume_until(name, '.');
  if (!has_value || name.empty() || !std::ranges::contains(module_kinds, module_kind)) {
    throw ConfigError(fmt::format("--set requires KIND.NAME=VALUE, where KIND is one of {}",
                                  fmt::join(module_kinds, ", ")));
  }
  return {std::string(name), std::string(assignment), "--set", std::string(module_kind)};
}

/// Adds the flags of `syntax` to `parser`, which appends their values to `settings` as it parses.
void declare_flags(CLI::App& parser, const SubcommandSyntax& syntax,
                   std::vector<SettingValue>& settings) {
  for (const SettingDefinition& definition : setting_table) {
    if (!syntax.accepts_group(definition.group)) {
      continue;
    }
    const std::string flag = fmt::format("--{}", definition.name);
    const std::string help_text(definition.help_text);
    CLI::Option* option = definition.placeholder.empty()
                              ? parser.add_flag(flag, help_text)
                              : parser.add_option(flag, CLI::callback_t(), help_text)
                                    ->type_name(std::string(definition.placeholder));
    option->take_last()->each([&settings, &definition, flag](const std::string& value) {
      if (value.starts_with("--")) {
        throw ConfigError(fmt::format("{} requires a value", flag));
      }
      settings.push_back({std::string(definition.name), value, flag});
    });
  }
  if (syntax.accepts_group(setting_group::store)) {
    parser.add_option("--set", CLI::callback_t(), "A module setting; may be repeated")
        ->type_name("KIND.NAME=VALUE")
        ->take_all()
        ->each([&settings](const std::string& assignment) {
          settings.push_back(parse_module_setting(assignment));
        });
  }
}

std::string format_subcommand_help(CLI::App& parser, const SubcommandSyntax& syntax) {
  CLI::Formatter formatter;
  formatter.column_width(28);
  return fmt::format(
      "{}.\n\nUsage: hashring {} [OPTIONS] {}\n{}\n"
      "A flag such as --log-level is also the environment variable HASHRING_LOG_LEVEL and the\n"
      "TOML key log-level. Flags override variables, and variables override the file.\n",
      syntax.summary, syntax.name, syntax.usage,
      formatter.make_groups(&parser, CLI::AppFormatMode::Normal));
}

void check_argument_count(const SubcommandSyntax& syntax,
                          const std::vector<std::string>& arguments) {
  if (syntax.argument_count == any_argument_count) {
    return;
  }
  if (arguments.size() > syntax.argument_count) {
    throw ConfigError(fmt::format("unexpected argument {}; usage: hashring {} {}",
                                  redact_argument(arguments[syntax.argument_count]), syntax.name,
                                  syntax.usage));
  }
  if (arguments.size() < syntax.argument_count) {
    throw ConfigError(
        fmt::format("an argument is missing; usage: hashring {} {}", syntax.name, syntax.usage));
  }
}

}  // namespace

CommandLine parse_command_line(const SubcommandSyntax& syntax, std::vector<std::string> arguments) {
  const auto separator = std::ranges::find(arguments, "--");
  const std::vector<std::string> trailing_arguments(
      separator == arguments.end() ? separator : separator + 1, arguments.end());
  arguments.erase(separator, arguments.end());
  std::ranges::reverse(arguments);  // CLI11 parses a vector from back to front.

  CommandLine command_line;
  CLI::App parser;
  // CLI11's error message would include every unknown argument, and one may be a password.
  parser.allow_extras();
  declare_flags(parser, syntax, command_line.settings);
  try {
    parser.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return {.help_text = format_subcommand_help(parser, syntax)};
  } catch (const CLI::ParseError& error) {
    throw ConfigError(error.what());
  }
  command_line.arguments = parser.remaining();
  if (const auto unknown_flag = std::ranges::find_if(command_line.arguments, is_flag);
      unknown_flag != command_line.arguments.end()) {
    throw ConfigError(fmt::format("unknown flag {} (see hashring {} --help)",
                                  redact_argument(*unknown_flag), syntax.name));
  }
  if (syntax.accepts_worker_command()) {
    check_argument_count(syntax, command_line.arguments);
    command_line.arguments = trailing_arguments;
  } else {
    command_line.arguments.append_range(trailing_arguments);
    check_argument_count(syntax, command_line.arguments);
  }
  return command_line;
}

std::string redact_argument(std::string_view argument) {
  if (is_flag(argument)) {
    // A value may be attached to the flag, as in --name=VALUE or -nVALUE.
    const auto long_flag_size = static_cast<std::size_t>(
        std::ranges::find_if_not(argument, is_identifier_char) - argument.begin());
    return quote(argument.substr(0, argument[1] == '-' ? long_flag_size : 2));
  }
  const std::size_t delimiter_index = argument.find_first_of("@=:");
  if (delimiter_index == std::string_view::npos) {
    return quote(argument);
  }
  // The prefix is safe to print if it is a URL scheme or the name in an assignment.
  const bool is_prefix_safe =
      argument.substr(delimiter_index).starts_with("://") || argument[delimiter_index] == '=';
  return quote(fmt::format("{}...", argument.substr(0, is_prefix_safe ? delimiter_index + 1 : 0)));
}

}  // namespace hashring::command
