#pragma once

#include <hashring/stats.h>

#include "http/http_response.h"

namespace hashring::command {

/// Returns the response of /healthz. It fails for a stuck release, which a restart fixes. It
/// succeeds during a store outage, which a restart does not fix.
HttpResponse check_liveness(const NodeStats& stats);

/// Returns the response of /readyz. It succeeds if the node has its lease and all its ranges, and
/// is not stopping.
HttpResponse check_readiness(const NodeStats& stats);

}  // namespace hashring::command
