#include <hashring/ring_view.h>

#include "commands/subcommands.h"
#include "config/options.h"
#include "io/output.h"
#include "io/ring_json.h"
#include "io/ring_text.h"

namespace hashring::command {

void print_ring(const Invocation& invocation) {
  const bool use_json = invocation.settings.flag("json").value_or(false);
  const RingState state = RingView(make_view_options(invocation)).read();
  write_stdout(use_json ? format_ring_json(state) : format_ring_text(state));
}

}  // namespace hashring::command
