#pragma once

// Converts an `Invocation` to the library's options. The functions throw `ConfigError` for a
// missing or invalid setting.

#include <hashring/host.h>
#include <hashring/ring_view.h>

#include <filesystem>
#include <vector>

#include "config/invocation.h"

namespace hashring::command {

inline constexpr double max_weight = 1000;

LogFormat get_log_format(const Invocation& invocation);
LogHandler make_log_handler(const Invocation& invocation);
std::vector<std::filesystem::path> get_module_directories(const Invocation& invocation);
ViewOptions make_view_options(const Invocation& invocation);
HostOptions make_host_options(const Invocation& invocation);

}  // namespace hashring::command
