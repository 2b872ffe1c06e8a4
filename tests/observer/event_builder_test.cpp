#include "observer/event_builder.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "ring_writer.h"

namespace hashring::test {
namespace {

using testing::ElementsAre;

class RingEventBuilderTest : public testing::Test {
 protected:
  /// Returns a line for each event since the previous call.
  std::vector<std::string> read_events() {
    std::vector<std::string> lines;
    for (const RingEvent& event :
         builder_.build_events(store_->read_changes(builder_.make_query(), {}))) {
      std::string line = fmt::format("{} {}", to_text(event.kind), event.node.host());
      for (const Range range : event.ranges) {
        line += fmt::format(" {}-{} from '{}'", range.first, range.last, event.previous.host());
      }
      lines.push_back(line);
    }
    return lines;
  }

  std::shared_ptr<MemoryStore> store_ = std::make_shared<MemoryStore>();
  RingWriter writer_{store_};
  RingEventBuilder builder_;
};

TEST_F(RingEventBuilderTest, ReportsHandoverWhenOlderClaimIsReleased) {
  writer_.put_member(member_a, {0}, {{{0, 99}, 1}});
  EXPECT_THAT(read_events(), ElementsAre("present a"));
  writer_.put_member(member_b, {50}, {{{50, 99}}});
  EXPECT_THAT(read_events(), ElementsAre("joined b"));
  writer_.put_member(member_a, {0}, {{{0, 49}, 1}});
  writer_.remove_member(member_b);
  writer_.put_member(member_a, {0}, {{{0, 49}, 1}, {{50, 120}}});
  EXPECT_THAT(read_events(),
              ElementsAre("handover b 50-99 from 'a'", "left b", "handover a 100-120 from ''",
                          "handover a 50-99 from 'b'"));
  store_->now += 10s;
  EXPECT_THAT(read_events(), ElementsAre("expired a"));
  EXPECT_THAT(read_events(), ElementsAre());
}

TEST_F(RingEventBuilderTest, DerivesEventsFromSnapshotAfterLogTruncation) {
  store_->state.max_log_size = 1;
  writer_.put_member(member_a, {0}, {{{0, 99}}});
  read_events();
  writer_.remove_member(member_a);
  writer_.put_member(member_b, {0}, {{{0, 99}}});
  EXPECT_THAT(read_events(), ElementsAre("joined b", "gone a", "handover b 0-99 from 'a'"));
}

TEST_F(RingEventBuilderTest, ReportsDataLossAsRecoveryWithoutLeaveOrHandover) {
  writer_.put_member(member_a, {0}, {{{0, 99}, 1}});
  writer_.put_member(member_b, {100});
  read_events();
  store_->identity = "second";
  writer_.resume_member(member_a, {0}, {{{0, 99}, 1}});
  EXPECT_THAT(read_events(), ElementsAre("recovering "));
  const RingState state = RingView({.store = store_}).read();
  EXPECT_EQ(state.recovery_left, 10s);
  EXPECT_EQ(state.nodes.at(1).state, NodeReport::State::awaited);
}

}  // namespace
}  // namespace hashring::test
