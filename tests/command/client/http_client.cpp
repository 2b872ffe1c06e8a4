#include "client/http_client.h"

#include <Poco/Net/HTTPClientSession.h>
#include <Poco/Net/HTTPRequest.h>
#include <Poco/Net/HTTPResponse.h>
#include <Poco/StreamCopier.h>

namespace hashring::test {

HttpResult send_http_request(std::uint16_t port, const std::string& target,
                             const std::string& method) {
  try {
    Poco::Net::HTTPClientSession session("127.0.0.1", port);
    Poco::Net::HTTPRequest request(method, target);
    session.sendRequest(request);
    Poco::Net::HTTPResponse response;
    HttpResult result;
    Poco::StreamCopier::copyToString(session.receiveResponse(response), result.body);
    result.status = response.getStatus();
    return result;
  } catch (const Poco::IOException& error) {
    return {.body = error.displayText()};
  }
}

}  // namespace hashring::test
