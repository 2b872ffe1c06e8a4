#include "subscription.h"

#include <hashring/errors.h>
#include <hashring/log.h>
#include <hashring/store_codec.h>

#include <algorithm>

namespace hashring::redis {
namespace {

/// The ping interval in request timeouts, which amounts to half a lease. Heartbeats fetch any lost
/// deltas, so more frequent pings would only add load on the server.
constexpr int timeouts_per_ping = 10;
constexpr std::size_t max_batch_size = 256;

bool is_published_message(const Value& reply) {
  return reply.kind == Value::Kind::array && reply.at(0).get_string() == "message";
}

/// Returns the first 12 characters of `run_id` in the reply to INFO, as lua/store.lua does.
std::string parse_server_id(const std::string& info) {
  constexpr std::string_view label = "\nrun_id:";
  const std::size_t position = info.find(label);
  return position == std::string::npos ? "" : info.substr(position + label.size(), 12);
}

/// Returns nothing if `payload` is the header of a new epoch's first snapshot, or a delta in
/// another format. The watcher must then read the store to find out what changed.
std::optional<Delta> try_decode_delta(const std::string& payload) {
  try {
    Delta delta = decode_delta(payload);
    return delta.from == 0 ? std::nullopt : std::optional(std::move(delta));
  } catch (const StoreError&) {
    return std::nullopt;
  }
}

/// Forwards the next message, and those that are already buffered, to `watcher`.
void forward_batch(Connection& connection, const RedisKeys& keys, StoreWatcher& watcher,
                   Duration timeout, const std::stop_token& stop) {
  std::vector<Delta> deltas;
  bool has_notice = false;
  std::size_t reply_count = 0;
  do {
    const Value reply = connection.receive_reply(Deadline::from_timeout(timeout, stop));
    if (reply.get_error_code() == "NOPERM") {
      connection.throw_reply_error(reply);
    }
    // Any other reply to a ping, even a BUSY error, proves that the connection works.
    if (!is_published_message(reply)) {
      continue;
    }
    const std::string& channel = reply.at(1).get_string();
    const std::string& payload = reply.at(2).get_string();
    if (channel == keys.ring) {
      has_notice = has_notice || payload != hashring_notice;
    } else if (channel == keys.deltas_channel && !payload.empty()) {
      if (std::optional<Delta> delta = try_decode_delta(payload)) {
        deltas.push_back(std::move(*delta));
      } else {
        has_notice = true;
      }
    }
  } while (++reply_count < max_batch_size && connection.has_buffered_input());
  if (!deltas.empty()) {
    watcher.on_deltas(std::move(deltas));
  }
  if (has_notice) {
    watcher.on_notice();
  }
}

}  // namespace

std::string subscribe_to_ring(Connection& connection, const RedisKeys& keys,
                              const Deadline& deadline) {
  // While the server has the script cached, EVALSHA succeeds even if the user has no permission for
  // EVAL. The trivial EVAL detects that early, without an extra round trip.
  std::vector<Command> commands{{"INFO", "server"}, {"EVAL", "return", "0"}};
  // Each channel gets a separate command, because a NOPERM reply does not name the channel.
  for (const std::string& channel : {keys.deltas_channel, keys.ring}) {
    commands.push_back({"SUBSCRIBE", channel});
  }
  commands.push_back({"PING"});
  connection.send_pipeline(commands, deadline);
  std::string server_id = parse_server_id(connection.receive_reply(deadline).bytes);
  for (auto command = commands.begin() + 1; command != commands.end();) {
    const Value reply = connection.receive_reply(deadline);
    if (reply.get_error_code() == "NOPERM" && command->front() == "SUBSCRIBE") {
      throw ConfigError("the user of Redis at " + connection.get_address().to_string() +
                        " has no permission to run SUBSCRIBE on the channel " +
                        quote(command->back()));
    }
    if (reply.is_error()) {
      connection.throw_reply_error(reply);
    }
    command += is_published_message(reply) ? 0 : 1;
  }
  return server_id;
}

void forward_messages(Connection& connection, const RedisKeys& keys, StoreWatcher& watcher,
                      Duration timeout, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (!connection.wait_for_input(Deadline::from_timeout(timeout * timeouts_per_ping, stop))) {
      connection.send_command({"PING"}, Deadline::from_timeout(timeout, stop));
    }
    forward_batch(connection, keys, watcher, timeout, stop);
  }
}

}  // namespace hashring::redis
