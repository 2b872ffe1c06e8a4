#pragma once

#include <hashring/host.h>
#include <hashring/ring_view.h>

#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "http/http_response.h"

namespace hashring::command {

/// Maps a request path to its response: a probe, the metrics, JSON or the status page. Read-only
/// and thread-safe.
class StatusRoutes {
 public:
  /// `host` must outlive this object.
  StatusRoutes(const Host& host, ViewOptions view_options);

  /// `key` is the value of the query parameter `key`, if the request has one.
  HttpResponse handle_get(std::string_view path, const std::optional<std::string>& key);

  /// Cancels the current read of the store, and all later ones.
  void cancel_store_reads() { stop_source_.request_stop(); }

 private:
  struct ReadResult {
    /// Null if the read failed.
    std::shared_ptr<const RingState> state;
    std::string error_message;
  };

  /// Reads the ring, or returns a recent result. Failures are cached too. This bounds the load on
  /// the store for any number of clients, and an outage blocks a request for at most one read.
  ReadResult read_ring_cached();

  const Host& host_;
  std::string ring_name_;
  std::stop_source stop_source_;
  /// Guards the members below.
  std::mutex mutex_;
  RingView view_;
  ReadResult cached_result_;
  LocalTime cache_expiry_time_{};
};

}  // namespace hashring::command
