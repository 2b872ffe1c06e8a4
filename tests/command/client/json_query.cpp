#include "client/json_query.h"

#include <Poco/JSON/Parser.h>
#include <Poco/JSON/Query.h>

namespace hashring::test {

std::string query_json(const std::string& json, const std::string& path) {
  const Poco::Dynamic::Var value = Poco::JSON::Query(Poco::JSON::Parser().parse(json)).find(path);
  return value.isEmpty() ? "null" : value.toString();
}

}  // namespace hashring::test
