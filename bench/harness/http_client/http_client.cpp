#include "http_client/http_client.h"

#include <Poco/Net/HTTPClientSession.h>
#include <Poco/Net/HTTPRequest.h>
#include <Poco/Net/HTTPResponse.h>
#include <Poco/StreamCopier.h>
#include <fmt/format.h>
#include <hashring/errors.h>

namespace hashring::bench {

std::string fetch_http_body(std::uint16_t port, const std::string& path) {
  Poco::Net::HTTPClientSession session("127.0.0.1", port);
  Poco::Net::HTTPRequest request("GET", path);
  session.sendRequest(request);
  Poco::Net::HTTPResponse response;
  std::string body;
  Poco::StreamCopier::copyToString(session.receiveResponse(response), body);
  if (const int status = response.getStatus(); status != 200) {
    throw Error(fmt::format("GET {} returned status {}, expected 200", path, status));
  }
  return body;
}

}  // namespace hashring::bench
