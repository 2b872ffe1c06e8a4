#include "config/options.h"

#include <fmt/format.h>
#include <hashring/cpus.h>

#include <algorithm>

#include "util/text.h"

namespace hashring::command {
namespace {

using namespace std::chrono_literals;

/// Returns the value of the setting `name`. If it is unset, the error shows `example_value`.
std::string get_required_setting(const Settings& settings, std::string_view name,
                                 std::string_view example_value) {
  const auto value = settings.text(name);
  if (!value) {
    throw ConfigError(fmt::format("--{0} is not set: pass it as in --{0} {1}, or set {2}", name,
                                  example_value, to_variable_name(name)));
  }
  return *value;
}

/// Parses the setting `name`. `choices` lists the names of the enumerators of `Enum`, in order.
template <typename Enum>
Enum parse_enum_setting(const Settings& settings, std::string_view name,
                        std::initializer_list<std::string_view> choices,
                        std::string_view default_choice) {
  const auto* choice =
      std::ranges::find(choices, settings.text(name).value_or(std::string(default_choice)));
  if (choice == choices.end()) {
    settings.reject(name, fmt::format("one of {}", fmt::join(choices, ", ")));
  }
  return static_cast<Enum>(choice - choices.begin());
}

double parse_weight(const Settings& settings) {
  const std::string text = settings.text("weight").value_or("1");
  const auto weight =
      text == "cpu" ? std::min(usable_cpus(), max_weight) : parse_number<double>(text);
  // The negated form also rejects NaN and an empty optional.
  if (!(weight >= 0.0 && weight <= max_weight)) {
    settings.reject("weight", "a number from 0 to 1000, or cpu");
  }
  return *weight;
}

NodeOptions make_node_options(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  ViewOptions view_options = make_view_options(invocation);
  NodeOptions options{.store = std::move(view_options.store),
                      .ring = std::move(view_options.ring),
                      .hasher = std::move(view_options.hasher),
                      .weighting = settings.text("weighting").value_or(""),
                      .weight = parse_weight(settings),
                      .recovery_wait = settings.duration("recovery-wait", 0s, 1h),
                      .store_settings = std::move(view_options.store_settings),
                      .weighting_settings = invocation.get_module_settings("weighting"),
                      .module_folders = std::move(view_options.module_folders),
                      .lock_folder = settings.text("lock-folder").value_or(""),
                      .host_name = settings.text("host-name").value_or(""),
                      .log = std::move(view_options.log)};
  options.max_keys =
      static_cast<std::uint64_t>(settings.integer("max-keys", 1, 1'000'000'000).value_or(0));
  options.lease = settings.duration("lease", 1s, 60s).value_or(options.lease);
  options.release_timeout =
      settings.duration("release-timeout", 1ms, 24h).value_or(options.release_timeout);
  if (settings.text("replicas") && settings.text("weighting").value_or("balanced") == "balanced") {
    throw ConfigError(
        "replicas requires --weighting random: the balanced policy computes the number of points");
  }
  return options;
}

}  // namespace

LogFormat get_log_format(const Invocation& invocation) {
  return parse_enum_setting<LogFormat>(invocation.settings, "log-format", {"text", "json"}, "text");
}

LogHandler make_log_handler(const Invocation& invocation) {
  const auto min_level = parse_enum_setting<LogLevel>(
      invocation.settings, "log-level", {"debug", "info", "warning", "error"}, "info");
  return stderr_log(min_level, get_log_format(invocation));
}

std::vector<std::filesystem::path> get_module_directories(const Invocation& invocation) {
  const std::string module_path = invocation.settings.text("module-path").value_or("");
  std::vector<std::filesystem::path> directories;
  for (std::string_view unparsed = module_path; !unparsed.empty();) {
    if (const std::string_view directory = consume_until(unparsed, ':'); !directory.empty()) {
      directories.emplace_back(directory);
    }
  }
  return directories;
}

ViewOptions make_view_options(const Invocation& invocation) {
  const Settings& settings = invocation.settings;
  ViewOptions options{
      .store = get_required_setting(settings, "store", "redis://HOST or --store local"),
      .hasher = settings.text("hasher").value_or(""),
      .store_settings = invocation.get_module_settings("store"),
      .module_folders = get_module_directories(invocation),
      .log = make_log_handler(invocation)};
  options.ring = settings.text("ring").value_or(options.ring);
  return options;
}

HostOptions make_host_options(const Invocation& invocation) {
  return {.node = make_node_options(invocation),
          .keys = get_required_setting(invocation.settings, "keys", "0..99"),
          .work = invocation.settings.text("work").value_or(""),
          .keys_settings = invocation.get_module_settings("keys"),
          .work_settings = invocation.get_module_settings("work"),
          .command = invocation.arguments};
}

}  // namespace hashring::command
