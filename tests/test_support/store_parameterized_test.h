#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>

#include "test_support/redis_server.h"
#include "test_support/temp_directory.h"

namespace hashring::test {

/// A test that runs on a new, empty store of each shipped kind.
class StoreParameterizedTest : public testing::TestWithParam<std::string> {
 protected:
  StoreParameterizedTest() {
    if (GetParam() == "redis") {
      redis_.emplace();
    }
  }

  std::string get_store_url() const {
    return redis_ ? redis_->get_url() : "local:" + temp_directory_ / "store";
  }

  /// Erases all data in the store, as FLUSHALL does.
  void lose_all_data() const {
    if (redis_) {
      redis_->run_cli({"FLUSHALL"});
    } else {
      std::filesystem::rename(temp_directory_ / "store", TempDirectory() / "erased");
    }
  }

  TempDirectory temp_directory_;
  std::optional<RedisServer> redis_;
};

}  // namespace hashring::test

#define HASHRING_TEST_ON_EACH_STORE(Suite)                                   \
  INSTANTIATE_TEST_SUITE_P(Stores, Suite, testing::Values("local", "redis"), \
                           [](const auto& test) { return test.param; })
