#include "client/connection_options.h"

#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>

#include <filesystem>
#include <fstream>
#include <system_error>

#include "client/tls.h"

namespace hashring::redis {
namespace {

constexpr std::size_t max_password_file_size = 16384;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

std::string read_password_file(const std::string& path) {
  const auto make_error = [&](std::string_view reason) {
    return ConfigError(fmt::format("cannot use the password file {}: {}", quote(path), reason));
  };
  std::ifstream file(path, std::ios::binary);
  std::string password(max_password_file_size + 1, '\0');
  if (!file || file.read(password.data(), std::ssize(password)).bad()) {
    throw make_error(std::generic_category().message(errno));
  }
  password.resize(static_cast<std::size_t>(file.gcount()));
  if (password.size() > max_password_file_size) {
    throw make_error(fmt::format("its size exceeds {} bytes", max_password_file_size));
  }
  if (password.starts_with(byte_order_mark)) {
    password.erase(0, byte_order_mark.size());
  }
  password.erase(password.find_last_not_of("\r\n") + 1);
  if (password.empty() ||
      password.find_first_of(std::string_view("\n\0", 2)) != std::string::npos) {
    throw make_error("it must contain the password as one line of UTF-8");
  }
  return password;
}

/// Returns the setting `name` as an absolute path, or an empty string if it is not set. The file is
/// read again later, when the working directory may have changed.
std::string get_path_setting(const Settings& settings, std::string_view name) {
  const std::string path = settings.text(name).value_or("");
  return path.empty() ? path : std::filesystem::absolute(path).string();
}

void apply_password_file(ConnectionOptions& options, const std::string& path) {
  if (path.empty()) {
    return;
  }
  options.password = read_password_file(path);
  // Only a regular file is read again. A pipe, such as the shell's <(...), can be read only once.
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored)) {
    options.password_file = path;
  }
}

/// Returns nothing if `url` does not use TLS.
std::optional<TlsFiles> parse_tls_settings(const Url& url, const Settings& settings) {
  TlsFiles files{get_path_setting(settings, "tls-ca"), get_path_setting(settings, "tls-cert"),
                 get_path_setting(settings, "tls-key")};
  if (!url.uses_tls) {
    if (files != TlsFiles{}) {
      throw ConfigError("tls-ca, tls-cert and tls-key require a TLS URL, such as rediss://HOST");
    }
    return std::nullopt;
  }
  if (files.key_path.empty()) {
    files.key_path = files.certificate_path;
  } else if (files.certificate_path.empty()) {
    throw ConfigError("tls-key requires tls-cert");
  }
  validate_tls_files(files);
  return files;
}

}  // namespace

std::optional<std::string> ConnectionOptions::load_password() const {
  return password_file.empty() ? password : read_password_file(password_file);
}

DeploymentConfig::DeploymentConfig(std::string_view url_text, const Settings& settings)
    : url(parse_url(url_text)) {
  const std::string password_file = get_path_setting(settings, "password-file");
  if (url.password && !password_file.empty()) {
    throw ConfigError("the Redis URL has a password and password-file is set: specify only one");
  }
  server_options = {.tls = parse_tls_settings(url, settings),
                    .user = url.user,
                    .password = url.password,
                    .password_hint = "set password-file, or add [USER]:PASSWORD@ before the host",
                    .database = url.database};
  apply_password_file(server_options, password_file);
  sentinel_options = {.tls = server_options.tls,
                      .user = settings.text("sentinel-user").value_or(""),
                      .password_hint = "set sentinel-password-file"};
  apply_password_file(sentinel_options, get_path_setting(settings, "sentinel-password-file"));
}

}  // namespace hashring::redis
