#pragma once

#include <hashring/settings.h>

#include <optional>
#include <string>
#include <string_view>

#include "client/url.h"

namespace hashring::redis {

/// The paths of the PEM files for TLS. An empty path means that the file is not configured.
struct TlsFiles {
  std::string ca_path;
  std::string certificate_path;
  std::string key_path;

  auto operator<=>(const TlsFiles&) const = default;
};

/// The parameters of a new connection, except its address. The files are read for each connection,
/// so rotating a password or a certificate needs no restart.
struct ConnectionOptions {
  /// Empty for a connection without TLS.
  std::optional<TlsFiles> tls{};
  std::string user{};
  std::optional<std::string> password{};
  /// If not empty, the file that overrides `password`.
  std::string password_file{};
  /// Explains how to configure a password, in the error message for a missing one.
  std::string password_hint{};
  unsigned database = 0;

  /// Returns the current password. Throws `ConfigError` if `password_file` is unreadable or
  /// malformed.
  std::optional<std::string> load_password() const;
};

/// The configuration of a Redis deployment: a single server, a Sentinel group or a Cluster.
struct DeploymentConfig {
  /// Throws `ConfigError` if `url_text` is invalid, or a file named in `settings` is unusable.
  DeploymentConfig(std::string_view url_text, const Settings& settings);

  Url url;
  ConnectionOptions server_options;
  ConnectionOptions sentinel_options;
};

}  // namespace hashring::redis
