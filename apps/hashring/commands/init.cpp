#include <fmt/format.h>

#include "commands/subcommands.h"
#include "config/options.h"
#include "io/output.h"

namespace hashring::command {

void initialize_ring(const Invocation& invocation) {
  const ViewOptions options = make_view_options(invocation);
  const bool is_new = RingView(options).initialize_ring();
  write_stdout(fmt::format("the ring {} {}\n", quote(options.ring),
                           is_new ? "is initialized" : "was already initialized: nothing changed"));
}

}  // namespace hashring::command
