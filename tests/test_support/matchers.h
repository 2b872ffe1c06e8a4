#pragma once

#include <gmock/gmock.h>

#include <string>

namespace hashring::test {

/// Matches a callable that throws `Exception` with a message that contains `text`.
template <typename Exception>
auto throws_with_message(const std::string& text) {
  return testing::ThrowsMessage<Exception>(testing::HasSubstr(text));
}

}  // namespace hashring::test
