// Replaces `operator new` for its whole executable.

#include <array>
#include <cstdlib>

#include "node_fixture.h"

namespace {

thread_local std::size_t allocation_count = 0;

}  // namespace

void* operator new(std::size_t size) {
  ++allocation_count;
  void* block = std::malloc(size);
  return block != nullptr ? block : throw std::bad_alloc();
}
void* operator new(std::size_t size, const std::nothrow_t& /*unused*/) noexcept {
  ++allocation_count;
  return std::malloc(size);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }

namespace hashring::test {
namespace {

using AllocationTest = NodeTest;

TEST_P(AllocationTest, KeyQueriesDoNotAllocate) {
  Node node(make_lower_half_options());
  Node other_node(make_upper_half_options());
  node.start();
  other_node.start();
  const std::string long_key(200, 'k');
  const std::array<std::string_view, 3> keys{lower_key, upper_key, long_key};
  const std::array<std::int64_t, 3> integer_keys{0, -1, 1'000'000'000'000'000'000};
  std::array<bool, 3> owned{};
  ASSERT_TRUE(node.contains(lower_key));

  const std::size_t initial_count = allocation_count;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    node.contains(keys, owned);
    EXPECT_EQ(node.contains(keys.at(i)), owned.at(i));
    node.contains(integer_keys, owned);
    EXPECT_EQ(node.contains(integer_keys.at(i)), owned.at(i));
    EXPECT_TRUE(node.owner(keys.at(i)));
  }
  EXPECT_EQ(allocation_count, initial_count);
  EXPECT_FALSE(node.ranges().empty());
  EXPECT_GT(allocation_count, initial_count);
}

HASHRING_TEST_ON_EACH_STORE(AllocationTest);

}  // namespace
}  // namespace hashring::test
