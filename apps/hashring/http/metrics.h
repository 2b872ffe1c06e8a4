#pragma once

#include <hashring/host.h>

#include <string>

namespace hashring::command {

/// Returns the metrics in the Prometheus text format. `ring_name` is the value of the label `ring`.
std::string format_metrics(const std::string& ring_name, const NodeStats& node_stats,
                           const HostStats& host_stats);

}  // namespace hashring::command
