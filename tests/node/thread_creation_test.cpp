// Replaces `pthread_create` for its whole executable.

#include <dlfcn.h>
#include <pthread.h>

#include "node_fixture.h"

namespace {

std::atomic<int> created_thread_count = 0;

}  // namespace

/// Counts the call, and forwards it to the next definition: glibc's, or the interceptor in a
/// sanitizer's shared runtime.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" [[gnu::visibility("default")]] int pthread_create(pthread_t* thread,
                                                             const pthread_attr_t* attributes,
                                                             void* (*start_routine)(void*),
                                                             void* argument) noexcept {
  ++created_thread_count;
  auto* const create_thread =
      reinterpret_cast<decltype(pthread_create)*>(::dlsym(RTLD_NEXT, "pthread_create"));
  return create_thread(thread, attributes, start_routine, argument);
}

namespace hashring::test {
namespace {

using ThreadCreationTest = NodeTest;

// A running node must be able to release its ranges even if the process is at its thread limit.
TEST_P(ThreadCreationTest, HandoverBetweenRunningNodesCreatesNoThread) {
  RingView view({.store = get_store_url()});
  Node first(make_lower_half_options());
  Node second(make_upper_half_options());
  const auto listener = std::make_shared<RecordingListener>();
  first.add_listener(listener);
  const int count_before_start = created_thread_count;
  second.start();
  first.start();
  const int count_after_start = created_thread_count;
  ASSERT_GT(count_after_start, count_before_start) << "pthread_create is not intercepted";

  Hold hold = first.hold(lower_key);
  ASSERT_TRUE(hold);
  const std::stop_token stop_token = hold.stop_token();
  view.request_weight(first.stats().member, 0);
  ASSERT_TRUE(wait_until([&] { return stop_token.stop_requested(); }, true));
  hold = {};
  ASSERT_TRUE(wait_until([&] { return second.ranges(); }, whole_ring));
  EXPECT_THAT(listener->get_events(), testing::ElementsAre("acquired", "released"));
  EXPECT_EQ(created_thread_count, count_after_start);
}

HASHRING_TEST_ON_EACH_STORE(ThreadCreationTest);

}  // namespace
}  // namespace hashring::test
