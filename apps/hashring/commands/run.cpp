#include <fmt/format.h>
#include <hashring/host.h>

#include <cstdlib>
#include <optional>

#include "commands/subcommands.h"
#include "config/options.h"
#include "http/http_address.h"
#include "http/http_server.h"
#include "io/output.h"
#include "io/stop_signals.h"

namespace hashring::command {

void run_node(const Invocation& invocation) {
  const StopSignals signals;
  const std::optional<HttpAddress> http_address = parse_http_address(invocation.settings);
  const bool is_check_only = invocation.settings.flag("check").value_or(false);
  Host host(make_host_options(invocation));
  const Logger log(make_log_handler(invocation));
  for (const std::string& variable : invocation.unknown_variables) {
    log.warning(fmt::format("the environment variable {} matches no setting", quote(variable)));
  }
  if (is_check_only) {
    return;
  }
  // The server starts first, so that probes work while the node waits to join.
  std::optional<HttpServer> http_server;
  if (http_address) {
    http_server.emplace(*http_address, host, make_view_options(invocation));
    log.info(fmt::format("serving http://{}/", http_server->get_bound_address()));
  }
  try {
    host.run(signals.get_stop_token());
  } catch (const Cancelled&) {
    log.info("stopped before joining the ring");
  } catch (const TimeoutError& error) {
    // Stuck work would block the destructor of `host`. Only exiting is certain to terminate it.
    report_failure(error.what(), get_log_format(invocation));
    std::_Exit(EXIT_FAILURE);
  }
}

}  // namespace hashring::command
