#include "io/ring_text.h"

#include <gtest/gtest.h>

namespace hashring::command {
namespace {

TEST(RingTextTest, FormatsEventTimeInUtcTruncatedToMilliseconds) {
  const RingEvent event{.kind = RingEvent::Kind::joined,
                        .time = StoreTime(std::chrono::microseconds(1'000'000'000'007'999)),
                        .node = NodeName("a:1:0000000a")};
  EXPECT_EQ(format_event_text(event), "2001-09-09T01:46:40.007Z joined     a:1:0000000a\n");
}

}  // namespace
}  // namespace hashring::command
