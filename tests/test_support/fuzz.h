#pragma once

#include <gmock/gmock.h>
#include <hashring/errors.h>
#include <hashring/log.h>

#include <cstdlib>
#include <random>
#include <string>
#include <vector>

namespace hashring::test {

/// Calls `decode` with seeded mutations of `samples`. It may throw only `hashring::Error`, and must
/// accept some inputs and reject some. HASHRING_TEST_FUZZ_ROUNDS sets the number of inputs.
template <typename Decode>
void fuzz_decoder(const std::vector<std::string>& samples, Decode decode) {
  const char* setting = std::getenv("HASHRING_TEST_FUZZ_ROUNDS");  // NOLINT(concurrency-mt-unsafe)
  const int round_count = setting != nullptr ? std::stoi(setting) : 4000;
  std::vector<std::string> fragments{"-1",  "99999999999999999999", "4294967296", "nan", "inf",
                                     "\r\n"};
  for (const char symbol : std::string_view("%@:/[],\n\t \xff*$?-=+\0", 18)) {
    fragments.emplace_back(1, symbol);
  }
  std::mt19937 random(1);
  int rejected_count = 0;
  for (int round = 0; round < round_count; ++round) {
    std::string input = samples[random() % samples.size()];
    for (auto edit_count = 1 + random() % 3; edit_count > 0; --edit_count) {
      const std::string random_bytes(random() % 2, static_cast<char>(random()));
      const std::size_t position = random() % (input.size() + 1);
      const std::size_t size = random() % 3 == 0 ? random() % 9 : 0;
      input.replace(position, size,
                    random() % 2 == 0 ? fragments[random() % fragments.size()] : random_bytes);
    }
    try {
      decode(input);
    } catch (const Error& error) {
      ++rejected_count;
      ASSERT_THAT(error.what(), testing::Not(testing::HasSubstr("\n"))) << quote(input);
    }
  }
  EXPECT_GT(rejected_count, 0);
  EXPECT_LT(rejected_count, round_count);
}

}  // namespace hashring::test
