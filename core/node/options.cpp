#include "node/options.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "modules/module_context.h"
#include "protocol/timing.h"
#include "util/private_directory.h"
#include "util/text.h"

namespace hashring {
namespace {

void validate_duration(std::string_view name, Duration value, Duration min_value,
                       Duration max_value) {
  if (value < min_value || value > max_value) {
    throw ConfigError(fmt::format("{} must be from {} to {}, not {}", name, to_text(min_value),
                                  to_text(max_value), to_text(value)));
  }
}

}  // namespace

void validate_options(const NodeOptions& options) {
  using namespace std::chrono_literals;
  if (options.store.empty()) {
    throw ConfigError("no store is set: specify one, such as redis://localhost or local");
  }
  validate_ring_name(options.ring);
  validate_duration("lease", options.lease, 1s, max_lease);
  validate_duration("recovery-wait", options.recovery_wait.value_or(0s), 0s, 1h);
  validate_duration("release-timeout", options.release_timeout, 1ms, 24h);
  if (const bool is_in_range = options.weight >= 0 && options.weight <= 1000; !is_in_range) {
    throw ConfigError(fmt::format("weight must be from 0 to 1000, not {}", options.weight));
  }
  if (options.host_name.size() > HOST_NAME_MAX) {
    throw ConfigError(fmt::format("the host name must have at most {} bytes, not {}", HOST_NAME_MAX,
                                  options.host_name.size()));
  }
}

std::string make_process_name(const NodeOptions& options) {
  std::array<char, HOST_NAME_MAX + 1> system_host_name{};
  ::gethostname(system_host_name.data(), HOST_NAME_MAX);
  std::string host_name = options.host_name.empty() ? system_host_name.data() : options.host_name;
  std::ranges::replace_if(host_name, std::not_fn(is_identifier_char), '-');
  return fmt::format("{}:{}", host_name.empty() ? "-" : host_name, ::getpid());
}

std::unique_ptr<CrashDetector> make_crash_detector(const NodeOptions& options, const Logger& log) {
  // The tag is written to the store, so it excludes the part of the URL that may hold a password.
  const std::string& store_url = options.store.spec;
  const std::string ring_id = store_url.substr(store_url.rfind('@') + 1) + " " + options.ring;
  const std::string ring_tag =
      fmt::format("{:08x}", std::hash<std::string>()(ring_id) & 0xFFFFFFFFU);
  if (!options.lock_folder.empty()) {
    return std::make_unique<CrashDetector>(std::filesystem::absolute(options.lock_folder),
                                           ring_tag);
  }
  try {
    make_private_directory(get_user_directory());
    return std::make_unique<CrashDetector>(get_user_directory() / "locks", ring_tag);
  } catch (const Error& error) {
    log.warning(
        fmt::format("{}; a crash of this node will be detected only when its lease expires, unless "
                    "--lock-folder specifies a usable directory",
                    error.what()));
    return nullptr;
  }
}

}  // namespace hashring
