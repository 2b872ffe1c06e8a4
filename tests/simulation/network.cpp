// Simulates the network: requests, replies and pushes may be delayed, lost or reordered.

#include <hashring/store_codec.h>

#include <algorithm>
#include <utility>

#include "simulator.h"

namespace hashring::simulation {
namespace {

using namespace std::chrono_literals;

std::exception_ptr get_timeout_error() {
  static const std::exception_ptr error = std::make_exception_ptr(StoreError("timed out"));
  return error;
}

}  // namespace

Duration Simulator::draw_latency(const SimulatedNode& node) {
  if (now_ < node.flaky_until && draw_chance(40)) {
    return draw_duration(draw_chance(70) ? node.timing.get_request_timeout()
                                         : 3 * node.timing.lease / 2);
  }
  return node.link_delay + 20us + draw_duration(draw_chance(90) ? 500us : 20ms);
}

bool Simulator::is_dropped(const SimulatedNode& node, LocalTime drop_until) {
  return now_ < drop_until || (now_ < node.flaky_until && draw_chance(15));
}

StoreTime Simulator::get_store_time() const {
  return StoreTime(now_.time_since_epoch() + clock_offset_);
}

void Simulator::send_request(SimulatedNode& node, StoreRequest request) {
  Duration connect_time{};
  if (node.connection == nullptr || request.transaction.query.confirm_primary) {
    node.connection = primary_;
    connect_time = 2 * node.link_delay;
  }
  const std::uint64_t request_id = node.request_id = ++last_unique_id_;
  // Delivers only the first of the request's reply and its timeout.
  const auto deliver_once = [this, &node, request_id](const auto& event) {
    if (node.request_id == request_id) {
      deliver_event(node, [&node, request_id, event] {
        if (node.request_id == request_id) {
          node.request_id = 0;
          event();
        }
      });
    }
  };
  schedule_event(connect_time + node.timing.get_request_timeout(), [this, &node, deliver_once] {
    deliver_once([this, &node] {
      node.connection = nullptr;
      node.protocol.on_failure(get_timeout_error(), now_);
    });
  });
  if (is_dropped(node, node.drop_requests_until)) {
    return;
  }
  const auto shared_request = std::make_shared<const StoreRequest>(std::move(request));
  schedule_event(connect_time + draw_latency(node), [=, this, &node, &server = *node.connection] {
    if (now_ < server.down_until) {
      return;
    }
    const auto result =
        std::make_shared<const CommitResult>(serve_request(server, *shared_request));
    print_trace("server {}: node {} at {} {}, lease action {}, {} writes -> status {}, {} {}",
                server.identity, node.number, shared_request->transaction.query.cursor.epoch,
                shared_request->transaction.query.cursor.revision,
                std::to_underlying(shared_request->transaction.lease->action),
                shared_request->transaction.writes.size(), std::to_underlying(result->status),
                result->changes.cursor.epoch, result->changes.cursor.revision);
    if (!is_dropped(node, node.drop_replies_until)) {
      schedule_event(draw_latency(node), [=, this, &node, &server] {
        deliver_once(
            [=, this, &node, &server] { receive_reply(node, server, *shared_request, *result); });
      });
    }
  });
}

void Simulator::receive_reply(SimulatedNode& node, SimulatedServer& server,
                              const StoreRequest& request, const CommitResult& result) {
  const LeaseRequest& lease = *request.transaction.lease;
  if (result.status == CommitResult::Status::ok && lease.action != LeaseRequest::Action::check) {
    node.acknowledged_sequence = lease.sequence;
  }
  node.protocol.on_reply(result, now_);
  if (node.subscription != nullptr && node.subscription != &server) {
    end_subscription(node, {});
  }
}

CommitResult Simulator::serve_request(SimulatedServer& server, const StoreRequest& request) {
  StoreState& state = server.state;
  CommitResult result;
  if (!request.read_only) {
    const Cursor previous_cursor = state.cursor;
    result.status = state.apply_transaction(
        request.transaction,
        {get_store_time(), server.identity, std::to_string(++last_unique_id_)});
    if (state.cursor != previous_cursor) {
      highest_revision_ = std::max(highest_revision_, state.cursor.revision);
      push_delta(server, state.log.back());
      if (has_data_loss_ && draw_chance(15)) {
        server.backups.push_back(state);
      }
    }
  }
  result.changes = state.read_changes(request.transaction.query, get_store_time());
  result.changes.legacy_replicas = legacy_replicas_;
  for (LegacyReplica& replica : result.changes.legacy_replicas) {
    replica.heartbeat = get_store_time();
  }
  return result;
}

void Simulator::push_delta(SimulatedServer& server, const Delta& delta) {
  if (is_tracing_) {
    print_trace("server {}: {}", server.identity, encode_delta(delta));
  }
  const auto shared_delta = std::make_shared<const Delta>(delta);
  for (SimulatedNode& node : nodes_) {
    if (!node.is_running || node.subscription != &server ||
        is_dropped(node, node.drop_replies_until)) {
      continue;
    }
    LocalTime arrival_time = now_ + draw_latency(node);
    if (now_ >= node.flaky_until) {
      arrival_time = node.last_push_time = std::max(arrival_time, node.last_push_time);
    }
    schedule_event(arrival_time - now_, [this, &node, shared_delta] {
      deliver_event(
          node, [this, &node, shared_delta] { node.protocol.on_deltas({*shared_delta}, now_); });
    });
  }
}

void Simulator::subscribe(SimulatedNode& node) {
  schedule_event(draw_latency(node), [this, &node] {
    if (!node.is_running) {
      return;
    }
    if (now_ < primary_->down_until ||
        is_dropped(node, std::max(node.drop_requests_until, node.drop_replies_until))) {
      schedule_event(draw_duration(node.timing.get_heartbeat_interval()),
                     [this, &node] { subscribe(node); });
    } else {
      node.subscription = primary_;
      deliver_event(node, [&node] { node.protocol.on_subscribed(); });
    }
  });
}

void Simulator::end_subscription(SimulatedNode& node, Duration backoff) {
  node.subscription = nullptr;
  schedule_event({},
                 [this, &node] { deliver_event(node, [&node] { node.protocol.on_notice(); }); });
  schedule_event(backoff, [this, &node] { subscribe(node); });
}

}  // namespace hashring::simulation
