#include <fmt/format.h>
#include <hashring/module.h>

#include "commands/key_results.h"
#include "commands/subcommands.h"
#include "config/options.h"

namespace hashring::command {

void print_points(const Invocation& invocation) {
  const auto hasher =
      Modules(get_module_directories(invocation))
          .load<Hasher>(invocation.settings.text("hasher").value_or(HASHRING_DEFAULT_HASHER),
                        {.log = Logger(make_log_handler(invocation))});
  const auto append_line = [](std::string& output, std::string_view /*key*/, Point point) {
    const fmt::format_int digits(point);
    output.append(digits.data(), digits.size()).push_back('\n');
  };
  print_key_results(invocation.arguments, *hasher, append_line);
}

}  // namespace hashring::command
