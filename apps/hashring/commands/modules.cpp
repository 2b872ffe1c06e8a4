#include <fmt/format.h>
#include <hashring/module.h>

#include "commands/subcommands.h"
#include "config/options.h"
#include "io/output.h"

namespace hashring::command {

void list_modules(const Invocation& invocation) {
  std::string table;
  for (const ModuleInfo& module : Modules(get_module_directories(invocation)).list()) {
    table += fmt::format("{:10} {:10} {}\n", to_printable(module.kind), to_printable(module.name),
                         to_printable(module.summary));
  }
  write_stdout(table);
}

}  // namespace hashring::command
