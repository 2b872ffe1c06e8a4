#pragma once

#include <hashring/host.h>
#include <hashring/ring_view.h>

#include <memory>
#include <string>

#include "http/http_address.h"

namespace hashring::command {

/// Serves the `StatusRoutes` of a host on a thread pool, from construction until destruction.
class HttpServer {
 public:
  /// Throws `Error` if it cannot listen on `address`. `host` must outlive this object.
  HttpServer(const HttpAddress& address, const Host& host, ViewOptions view_options);
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  /// Returns `host:port`. If the requested port was 0, this has the port that the kernel assigned.
  std::string get_bound_address() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hashring::command
