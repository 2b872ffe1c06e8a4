#include <hashring/hasher.h>
#include <hashring/module.h>
#include <xxhash.h>

#include <algorithm>
#include <random>

#include "test_support/property.h"

namespace hashring::test {
namespace {

TEST(HasherTest, PointsMatchLegacyLibrary) {
  const auto xxhash = Modules().load<Hasher>("xxhash");
  const auto crc32 = Modules().load<Hasher>("crc32");
  EXPECT_EQ(xxhash->ring_point("hello"), 4'211'111'929U);
  EXPECT_EQ(crc32->ring_point("hello"), 907'060'870U);
  EXPECT_EQ(xxhash->ring_point({}), 0x02CC5D05U);
  EXPECT_EQ(crc32->ring_point({}), 0U);
}

TEST(HasherTest, BatchPointsMatchSingleKeyPointsAndLibxxhash) {
  const auto xxhash = Modules().load<Hasher>("xxhash");
  const auto crc32 = Modules().load<Hasher>("crc32");
  check_property([&] {
    const auto max_size = *rc::gen::element<std::size_t>(3, 7, 11, 15, 16, 40, 300);
    const auto min_size = *rc::gen::element<std::size_t>(0, 3, std::min(4UL, max_size), max_size);
    // Each key has an allocation of its exact size, so AddressSanitizer detects an over-read.
    std::vector<std::vector<char>> key_buffers(*rc::gen::inRange<std::size_t>(0, 200));
    std::vector<std::string_view> keys;
    for (std::vector<char>& key : key_buffers) {
      const auto size = *rc::gen::resize(100, rc::gen::inRange(min_size, max_size + 1));
      std::minstd_rand random(*rc::gen::arbitrary<unsigned>());
      key.resize(size);
      std::ranges::generate(key, [&] { return static_cast<char>(random() >> 8U); });
      keys.emplace_back(key.data(), key.size());
    }
    std::vector<Point> xxhash_points(keys.size());
    std::vector<Point> crc32_points(keys.size());
    xxhash->ring_points(keys, xxhash_points);
    crc32->ring_points(keys, crc32_points);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      RC_ASSERT(xxhash_points[i] == XXH32(keys[i].data(), keys[i].size(), 0));
      RC_ASSERT(xxhash_points[i] == xxhash->ring_point(keys[i]));
      RC_ASSERT(crc32_points[i] == crc32->ring_point(keys[i]));
    }
  });
}

}  // namespace
}  // namespace hashring::test
