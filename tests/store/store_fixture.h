#pragma once

#include <fmt/format.h>

#include <cstdlib>
#include <random>

#include "test_support/scripted_member.h"
#include "test_support/store_parameterized_test.h"

namespace hashring::test {

/// Runs a test on each bundled store, or only on the store whose URL is in HASHRING_TEST_STORE.
/// Each test uses a new ring.
class StoreTest : public StoreParameterizedTest {
 public:
  static std::vector<std::string> get_store_names() {
    return get_custom_url() != nullptr ? std::vector<std::string>{"custom"}
                                       : std::vector<std::string>{"local", "redis"};
  }

 protected:
  /// Opens a new client for the test's ring, or for another ring if `suffix` is not empty.
  std::shared_ptr<MembershipStore> open_ring(const std::string& suffix = "") const {
    return open_store(get_custom_url() != nullptr ? get_custom_url() : get_store_url(),
                      {.ring = ring_name_ + suffix, .attempt = 20s});
  }

 private:
  static const char* get_custom_url() {
    return std::getenv("HASHRING_TEST_STORE");  // NOLINT(concurrency-mt-unsafe)
  }

  const std::string ring_name_ = fmt::format("contract-{:08x}", std::random_device()());
};

}  // namespace hashring::test

#define HASHRING_TEST_ON_ANY_STORE(Suite)                                              \
  INSTANTIATE_TEST_SUITE_P(Stores, Suite, testing::ValuesIn(Suite::get_store_names()), \
                           [](const auto& test) { return test.param; })
