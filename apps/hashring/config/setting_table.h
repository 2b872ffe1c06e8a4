#pragma once

#include <array>
#include <string>
#include <string_view>

namespace hashring::command {

/// Each setting belongs to one group, and each subcommand accepts a bit mask of groups.
namespace setting_group {
inline constexpr unsigned node = 1U << 0U;
inline constexpr unsigned store = 1U << 1U;
inline constexpr unsigned hasher = 1U << 2U;
inline constexpr unsigned output = 1U << 3U;
/// Every subcommand accepts this group.
inline constexpr unsigned common = 1U << 4U;
}  // namespace setting_group

struct SettingDefinition {
  /// `max-keys` defines the flag --max-keys, the TOML key max-keys and HASHRING_MAX_KEYS.
  std::string_view name;
  /// The value's placeholder in the help text. Empty for a boolean flag.
  std::string_view placeholder;
  std::string_view help_text;
  unsigned group;
  /// The kind of module that also receives the setting, if any.
  std::string_view module_kind{};
};

/// A value as the user wrote it, before validation.
struct SettingValue {
  std::string name;
  std::string value;
  /// For error messages: a flag, an environment variable, or a file and line.
  std::string origin;
  /// The kind of module that a module setting is for. Empty for a setting of `setting_table`.
  std::string module_kind{};
};

/// The kinds of module that accept settings.
inline constexpr std::array<std::string_view, 4> module_kinds{"store", "weighting", "keys", "work"};

/// A help text ends with the default value in brackets.
inline constexpr auto setting_table = std::to_array<SettingDefinition>({
    {"store", "URL", "The ring's store: local, local:DIR, redis://HOST, ...", setting_group::store},
    {"ring", "NAME", "The ring's name [ring]", setting_group::store},
    {"keys", "SOURCE", "The key source: 0..99, file:PATH or redis:SET", setting_group::node},
    {"work", "MODULE", "The work plugin: log, events, exec, pipe or a path [log]",
     setting_group::node},
    {"hasher", "MODULE", "xxhash or crc32 [xxhash; for owner, the ring's hasher]",
     setting_group::hasher},
    {"weighting", "MODULE", "The weighting policy: balanced or random [balanced]",
     setting_group::node},
    {"weight", "NUMBER|cpu", "This node's capacity, relative to other nodes [1]",
     setting_group::node},
    {"replicas", "N", "Points for each unit of weight, for --weighting random [16]",
     setting_group::node, "weighting"},
    {"max-keys", "N", "The maximum number of keys that this node works on [no limit]",
     setting_group::node},
    {"lease", "TIME", "How long a node keeps its keys without a heartbeat: 1s to 60s [60s]",
     setting_group::node},
    {"recovery-wait", "TIME",
     "The wait for unknown nodes in a new ring or after data loss [the lease]",
     setting_group::node},
    {"release-timeout", "TIME", "The maximum time that work may take to stop [30s]",
     setting_group::node},
    {"http", "[HOST:]PORT", "Serve probes, metrics and a status page; HOST defaults to loopback",
     setting_group::node},
    {"host-name", "NAME", "This machine's name in the ring [its host name]", setting_group::node},
    {"lock-folder", "DIR", "The directory of the lock files for crash detection [under /tmp]",
     setting_group::node},
    {"check", "", "Validate the settings and load the modules, then exit", setting_group::node},
    {"json", "", "Write JSON", setting_group::output},
    {"password-file", "FILE", "A file that contains the store's password", setting_group::store,
     "store"},
    {"tls-ca", "FILE", "The CA certificates to trust, for TLS [the system's]", setting_group::store,
     "store"},
    {"tls-cert", "FILE", "This client's certificate, for TLS", setting_group::store, "store"},
    {"tls-key", "FILE", "This client's private key, for TLS", setting_group::store, "store"},
    {"module-path", "DIR[:DIR]", "Directories to search first for modules", setting_group::common},
    {"log-level", "LEVEL", "debug, info, warning or error [info]", setting_group::common},
    {"log-format", "FORMAT", "text or json [text]", setting_group::common},
    {"config", "FILE", "A TOML file of these settings", setting_group::common},
});

}  // namespace hashring::command
