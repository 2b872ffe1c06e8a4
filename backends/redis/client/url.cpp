#include "client/url.h"

#include <Poco/Exception.h>
#include <Poco/URI.h>
#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>

#include <algorithm>
#include <array>

#include "util/text.h"

namespace hashring::redis {
namespace {

struct Scheme {
  std::string_view name;
  Topology topology;
  bool uses_tls;
  /// 0 for a Unix socket.
  std::uint16_t default_port;
  /// The syntax of the part after the credentials, for error messages.
  std::string_view syntax;
};

constexpr std::array<Scheme, 7> schemes{{
    {"redis", Topology::single, false, 6379, "HOST[:PORT][/DB]"},
    {"rediss", Topology::single, true, 6379, "HOST[:PORT][/DB]"},
    {"unix", Topology::single, false, 0, "/PATH[?db=DB]"},
    {"redis+sentinel", Topology::sentinel, false, 26379, "HOST[:PORT],.../NAME[/DB]"},
    {"rediss+sentinel", Topology::sentinel, true, 26379, "HOST[:PORT],.../NAME[/DB]"},
    {"redis+cluster", Topology::cluster, false, 6379, "HOST[:PORT],..."},
    {"rediss+cluster", Topology::cluster, true, 6379, "HOST[:PORT],..."},
}};

constexpr std::size_t max_socket_path_size = 107;

/// Returns null if `text` does not begin with a supported scheme.
const Scheme* find_scheme(std::string_view text) {
  const auto* scheme = std::ranges::find(schemes, text.substr(0, text.find(':')), &Scheme::name);
  return scheme == schemes.end() ? nullptr : scheme;
}

// Poco::URI does not support a list of hosts, and truncates a password at an unencoded `@`, `/` or
// `#`.
class UrlParser {
 public:
  /// `input` is the part of the URL after the name of `scheme`.
  UrlParser(const Scheme& scheme, std::string_view input)
      : scheme_(scheme), remaining_input_(input), url_{scheme.topology, scheme.uses_tls} {}

  Url parse_input() {
    if (!remaining_input_.starts_with("://")) {
      throw_syntax_error("the scheme must be followed by \"://\"");
    }
    remaining_input_.remove_prefix(3);
    consume_credentials();
    std::string_view location = consume_until(remaining_input_, '?');
    if (scheme_.default_port == 0) {
      parse_socket_path(location);
    } else {
      parse_hosts(consume_until(location, '/'));
      parse_path(location);
    }
    if (remaining_input_.starts_with("db=")) {
      parse_database(remaining_input_.substr(3));
    } else if (!remaining_input_.empty()) {
      throw_syntax_error("db is the only supported query option");
    }
    return url_;
  }

 private:
  [[noreturn]] void throw_syntax_error(std::string_view reason) const {
    throw ConfigError(fmt::format("invalid Redis URL: {} (the syntax is {}://[[USER]:PASSWORD@]{})",
                                  reason, scheme_.name, scheme_.syntax));
  }

  std::string percent_decode(std::string_view text) const {
    std::string decoded;
    try {
      Poco::URI::decode(std::string(text), decoded);
    } catch (const Poco::SyntaxException&) {
      throw_syntax_error("a \"%\" must be encoded as %25");
    }
    return decoded;
  }

  void consume_credentials() {
    const bool is_unix_socket = scheme_.default_port == 0;
    const std::size_t separator_index = remaining_input_.rfind(is_unix_socket ? "@/" : "@");
    if (separator_index == std::string_view::npos ||
        (is_unix_socket && remaining_input_.starts_with('/'))) {
      return;
    }
    std::string_view credentials = remaining_input_.substr(0, separator_index);
    remaining_input_.remove_prefix(separator_index + 1);
    url_.user = percent_decode(consume_until(credentials, ':'));
    if (!credentials.empty()) {
      url_.password = percent_decode(credentials);
    }
  }

  void parse_socket_path(std::string_view text) {
    const std::string path = percent_decode(text);
    if (!path.starts_with('/') || path.contains('\0')) {
      throw_syntax_error("the socket path must be absolute");
    }
    if (path.size() > max_socket_path_size) {
      throw_syntax_error(fmt::format("the socket path exceeds {} bytes", max_socket_path_size));
    }
    url_.addresses.push_back({path});
  }

  void parse_hosts(std::string_view text) {
    do {
      const Address address = parse_address(consume_until(text, ','));
      if (!std::ranges::contains(url_.addresses, address)) {
        url_.addresses.push_back(address);
      }
    } while (!text.empty());
    if (url_.topology == Topology::single && url_.addresses.size() > 1) {
      throw_syntax_error("multiple hosts require redis+sentinel:// or redis+cluster://");
    }
  }

  Address parse_address(std::string_view text) const {
    const bool is_bracketed = text.starts_with('[') && text.contains(']');
    const std::string_view raw_host =
        text.substr(0, is_bracketed ? text.find(']') + 1 : text.find(':'));
    text.remove_prefix(raw_host.size());
    if (std::ranges::count(text, ':') > 1) {
      throw_syntax_error("an IPv6 address must be enclosed in brackets");
    }
    const std::string host = is_bracketed ? percent_decode(raw_host.substr(1, raw_host.size() - 2))
                                          : std::string(raw_host);
    const auto is_host_char = [&](char c) {
      return is_identifier_char(c) || (is_bracketed && (c == ':' || c == '%'));
    };
    if (host.empty() || !std::ranges::all_of(host, is_host_char)) {
      throw_syntax_error("the host is missing or malformed");
    }
    if (text.empty()) {
      return {host, scheme_.default_port};
    }
    const auto port = parse_number<std::uint16_t>(text.substr(1));
    if (text.front() != ':' || port.value_or(0) == 0) {
      throw_syntax_error("the port must be from 1 to 65535");
    }
    return {host, *port};
  }

  void parse_path(std::string_view path) {
    if (url_.topology == Topology::sentinel) {
      url_.service_name = percent_decode(consume_until(path, '/'));
      if (url_.service_name.empty()) {
        throw_syntax_error("the name under which the Sentinels monitor the primary is missing");
      }
    }
    if (!path.empty()) {
      parse_database(path.substr(0, path.find_last_not_of('/') + 1));
    }
  }

  void parse_database(std::string_view text) {
    const auto database = parse_number<unsigned>(text);
    if (!database) {
      throw_syntax_error("the database must be a number");
    }
    if (*database != 0 && url_.topology == Topology::cluster) {
      throw_syntax_error("a Cluster has only database 0");
    }
    url_.database = *database;
  }

  const Scheme& scheme_;
  std::string_view remaining_input_;
  Url url_;
};

}  // namespace

std::string Address::to_string() const {
  if (is_unix_socket()) {
    return quote(host);
  }
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

bool has_redis_scheme(std::string_view text) {
  return find_scheme(text) != nullptr && text.contains(':');
}

Url parse_url(std::string_view text) {
  const Scheme* scheme = find_scheme(text);
  if (scheme == nullptr) {
    throw ConfigError(
        "invalid Redis URL: it must begin with redis://, rediss://, unix://, redis+sentinel:// or "
        "redis+cluster://");
  }
  return UrlParser(*scheme, text.substr(scheme->name.size())).parse_input();
}

}  // namespace hashring::redis
