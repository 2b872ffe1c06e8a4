#include <hashring/ring_view.h>

#include "commands/subcommands.h"
#include "config/options.h"
#include "io/output.h"
#include "io/ring_json.h"
#include "io/ring_text.h"
#include "io/stop_signals.h"

namespace hashring::command {

void watch_ring(const Invocation& invocation) {
  const StopSignals signals;
  const bool use_json = invocation.settings.flag("json").value_or(false);
  RingView view(make_view_options(invocation));
  const auto print_event = [&](const RingEvent& event) {
    write_stdout(use_json ? format_event_json(event) : format_event_text(event));
  };
  try {
    view.watch(print_event, signals.get_stop_token());
  } catch (const Error&) {
    // A stop signal makes the first read throw, which is not a failure.
    if (!signals.get_stop_token().stop_requested()) {
      throw;
    }
  }
}

}  // namespace hashring::command
