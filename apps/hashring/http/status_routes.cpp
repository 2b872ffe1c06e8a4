#include "http/status_routes.h"

#include "http/metrics.h"
#include "http/probes.h"
#include "io/ring_json.h"
#include "status_page.h"

namespace hashring::command {
namespace {

constexpr std::chrono::milliseconds ring_cache_ttl(250);

}  // namespace

StatusRoutes::StatusRoutes(const Host& host, ViewOptions view_options)
    : host_(host), ring_name_(view_options.ring), view_(std::move(view_options)) {}

HttpResponse StatusRoutes::handle_get(std::string_view path,
                                      const std::optional<std::string>& key) {
  if (path == "/") {
    return {.body = status_page_html, .content_type = "text/html; charset=utf-8"};
  }
  if (path == "/healthz") {
    return check_liveness(host_.node().stats());
  }
  if (path == "/readyz") {
    return check_readiness(host_.node().stats());
  }
  if (path == "/metrics") {
    return {.body = format_metrics(ring_name_, host_.node().stats(), host_.stats()),
            .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  }
  const bool is_owner_request = path == "/owner.json";
  if (!is_owner_request && path != "/ring.json") {
    return {http_status::not_found,
            "not found: try /, /healthz, /readyz, /metrics, /ring.json or /owner.json\n"};
  }
  if (is_owner_request && !key) {
    return {http_status::bad_request,
            "the query parameter key is required, as in /owner.json?key=42\n"};
  }
  const auto [state, error_message] = read_ring_cached();
  if (!state) {
    return {http_status::service_unavailable, error_message + "\n"};
  }
  return {.body = is_owner_request
                      ? format_owner_json(*state, *key, host_.node().hasher().ring_point(*key))
                      : format_ring_json(*state),
          .content_type = "application/json"};
}

StatusRoutes::ReadResult StatusRoutes::read_ring_cached() {
  const std::lock_guard lock(mutex_);
  if (LocalClock::now() >= cache_expiry_time_) {
    try {
      cached_result_ = {.state = std::make_shared<RingState>(view_.read(stop_source_.get_token()))};
    } catch (const Error& error) {
      cached_result_ = {.error_message = error.what()};
    }
    cache_expiry_time_ = LocalClock::now() + ring_cache_ttl;
  }
  return cached_result_;
}

}  // namespace hashring::command
