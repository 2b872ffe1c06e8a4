#include <fmt/format.h>

#include <cstdlib>

#include "commands/subcommands.h"
#include "config/command_line.h"
#include "config/invocation.h"
#include "config/options.h"
#include "io/output.h"

namespace hashring::command {
namespace {

constexpr int exit_usage_error = 2;

std::string format_program_help() {
  std::string text = HASHRING_DESCRIPTION ".\n\nUsage: hashring COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Subcommand& subcommand : subcommands) {
    text += fmt::format("  {:9}{}\n", subcommand.syntax.name, subcommand.syntax.summary);
  }
  return text +
         "\nhashring COMMAND --help lists a command's options, and --version shows the version.\n"
         "To try it, run this in two terminals: hashring run --store local --keys 0..99\n";
}

/// Returns the subcommand that the first of `arguments` names. Throws `ConfigError` otherwise.
const Subcommand& find_subcommand(const std::vector<std::string>& arguments) {
  std::vector<std::string_view> names;
  for (const Subcommand& subcommand : subcommands) {
    if (!arguments.empty() && subcommand.syntax.name == arguments.front()) {
      return subcommand;
    }
    names.push_back(subcommand.syntax.name);
  }
  const std::string message = arguments.empty() || arguments.front().starts_with('-')
                                  ? "the first argument must be a subcommand"
                                  : "unknown subcommand " + redact_argument(arguments.front());
  throw ConfigError(fmt::format("{} (one of {}; see --help)", message, fmt::join(names, ", ")));
}

/// Prints the help or the version, or runs a subcommand. Sets `log_format` as soon as it is known,
/// so that the caller can report a later exception in that format.
void dispatch_arguments(std::vector<std::string> arguments, LogFormat& log_format) {
  if (arguments.size() > 1 && arguments.front() == "help") {
    arguments = {arguments[1], "--help"};
  }
  const std::string first_argument = arguments.empty() ? "" : arguments.front();
  if (first_argument == "--help" || first_argument == "-h" || first_argument == "help") {
    write_stdout(format_program_help());
    return;
  }
  if (first_argument == "--version") {
    write_stdout("hashring " HASHRING_VERSION "\n");
    return;
  }
  const Subcommand& subcommand = find_subcommand(arguments);
  CommandLine command_line =
      parse_command_line(subcommand.syntax, {arguments.begin() + 1, arguments.end()});
  if (command_line.help_text) {
    write_stdout(*command_line.help_text);
    return;
  }
  const Invocation invocation = build_invocation(subcommand.syntax, std::move(command_line));
  log_format = get_log_format(invocation);
  subcommand.run(invocation);
}

/// Reports any exception on stderr, and returns the exit code.
int run_program(std::vector<std::string> arguments) {
  LogFormat log_format = LogFormat::text;
  try {
    dispatch_arguments(std::move(arguments), log_format);
    return EXIT_SUCCESS;
  } catch (const BrokenPipeError&) {
    return EXIT_FAILURE;
  } catch (const ConfigError& error) {
    report_failure(error.what(), log_format);
    return exit_usage_error;
  } catch (const std::exception& error) {
    report_failure(error.what(), log_format);
    return EXIT_FAILURE;
  }
}

}  // namespace
}  // namespace hashring::command

int main(int argc, char** argv) {
  hashring::command::reserve_standard_descriptors();
  hashring::command::block_sigpipe();
  return hashring::command::run_program({argv + 1, argv + argc});
}
