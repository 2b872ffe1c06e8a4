#include "client/script_digest.h"

#include <Poco/SHA1Engine.h>

namespace hashring::redis {

std::string compute_script_digest(const std::string& source) {
  Poco::SHA1Engine engine;
  engine.update(source);
  return Poco::DigestEngine::digestToHex(engine.digest());
}

}  // namespace hashring::redis
