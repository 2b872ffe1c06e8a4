#include "http/http_server.h"

#include <Poco/Net/HTTPRequestHandler.h>
#include <Poco/Net/HTTPRequestHandlerFactory.h>
#include <Poco/Net/HTTPServer.h>
#include <Poco/Net/HTTPServerRequest.h>
#include <Poco/Net/HTTPServerResponse.h>
#include <Poco/ThreadPool.h>
#include <Poco/URI.h>
#include <fmt/format.h>

#include "http/status_routes.h"

namespace hashring::command {
namespace {

namespace net = Poco::Net;

constexpr int max_thread_count = 32;

class RequestHandler final : public net::HTTPRequestHandler {
 public:
  explicit RequestHandler(StatusRoutes& routes) : routes_(routes) {}

  void handleRequest(net::HTTPServerRequest& request, net::HTTPServerResponse& response) override {
    const auto [status, body, content_type] = route_request(request);
    response.setStatusAndReason(static_cast<net::HTTPResponse::HTTPStatus>(status));
    response.setContentType(content_type);
    response.set("Allow", "GET, HEAD");
    response.set("Cache-Control", "no-store");
    response.set("X-Content-Type-Options", "nosniff");
    response.set("Content-Security-Policy",
                 "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
                 "connect-src 'self'; img-src data:");
    response.sendBuffer(body.data(), body.size());
  }

 private:
  HttpResponse route_request(const net::HTTPServerRequest& request) {
    if (request.getMethod() != "GET" && request.getMethod() != "HEAD") {
      return {http_status::method_not_allowed, "this server is read-only: use GET or HEAD\n"};
    }
    try {
      const Poco::URI uri(request.getURI());
      std::optional<std::string> key;
      for (const auto& [name, value] : uri.getQueryParameters()) {
        key = name == "key" ? value : key;
      }
      return routes_.handle_get(uri.getPath(), key);
    } catch (const Poco::SyntaxException&) {
      return {http_status::bad_request, "the request target is not a valid URL\n"};
    }
  }

  StatusRoutes& routes_;
};

class RequestHandlerFactory final : public net::HTTPRequestHandlerFactory {
 public:
  explicit RequestHandlerFactory(StatusRoutes& routes) : routes_(routes) {}
  net::HTTPRequestHandler* createRequestHandler(
      const net::HTTPServerRequest& /*request*/) override {
    return new RequestHandler(routes_);
  }

 private:
  StatusRoutes& routes_;
};

net::ServerSocket open_listening_socket(const HttpAddress& address) {
  try {
    net::ServerSocket socket;
    // Poco sets SO_REUSEPORT by default, so a second node would silently get half of the requests.
    socket.bind(net::SocketAddress(address.host, address.port), /*reuseAddress=*/true,
                /*reusePort=*/false);
    socket.listen();
    return socket;
  } catch (const Poco::Exception& error) {
    throw Error(fmt::format("cannot serve HTTP on {} port {}: {}", quote(address.host),
                            address.port, error.displayText()));
  }
}

net::HTTPServerParams::Ptr make_server_parameters() {
  net::HTTPServerParams::Ptr parameters(new net::HTTPServerParams());
  // Each open connection occupies a thread, so idle connections could block a probe.
  parameters->setKeepAlive(false);
  parameters->setTimeout(Poco::Timespan(5, 0));
  parameters->setMaxThreads(max_thread_count);
  return parameters;
}

}  // namespace

struct HttpServer::Impl {
  Impl(const HttpAddress& address, const Host& host, ViewOptions view_options)
      : routes(host, std::move(view_options)),
        server(new RequestHandlerFactory(routes), thread_pool, open_listening_socket(address),
               make_server_parameters()) {}

  StatusRoutes routes;
  Poco::ThreadPool thread_pool{1, max_thread_count};
  net::HTTPServer server;
};

HttpServer::HttpServer(const HttpAddress& address, const Host& host, ViewOptions view_options)
    : impl_(std::make_unique<Impl>(address, host, std::move(view_options))) {
  impl_->server.start();
}

HttpServer::~HttpServer() {
  impl_->routes.cancel_store_reads();
  impl_->server.stopAll(true);
  impl_->thread_pool.joinAll();
}

std::string HttpServer::get_bound_address() const {
  return impl_->server.socket().address().toString();
}

}  // namespace hashring::command
