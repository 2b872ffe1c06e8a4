// Tests `RingView` on an in-memory store, whose clock the tests set.

#include <gmock/gmock.h>
#include <hashring/ring_view.h>

#include <random>

#include "ring_writer.h"
#include "test_support/matchers.h"
#include "test_support/property.h"

namespace hashring::test {
namespace {

using testing::ElementsAre;

constexpr Point midpoint = 1U << 31U;

class RingViewTest : public testing::Test {
 protected:
  std::shared_ptr<MemoryStore> store_ = std::make_shared<MemoryStore>();
  RingView view_{{.store = store_}};
  RingWriter writer_{store_};
};

TEST_F(RingViewTest, ReadsEmptyStoreAsEmptyRingWithoutWriting) {
  const RingState state = view_.read();
  EXPECT_TRUE(state.nodes.empty());
  EXPECT_FALSE(state.layout->owner(7));
  EXPECT_EQ(store_->state.cursor.epoch, "");
}

TEST_F(RingViewTest, AssignsNoRangeToExpiredMember) {
  writer_.put_member(member_a, {0}, {{{0, midpoint - 1}}});
  store_->now += 6s;
  writer_.put_member(member_b, {midpoint}, {{{midpoint, last_point}}});
  EXPECT_EQ(view_.read().layout->owner(7).id(), member_a);
  store_->now += 4s;
  const RingState state = view_.read();
  EXPECT_EQ(state.layout->owner(7).id(), member_b);
  EXPECT_EQ(state.nodes.at(0).share, 1);
  EXPECT_EQ(state.nodes.at(0).heartbeat_age, 4s);
  EXPECT_EQ(state.nodes.at(1).state, NodeReport::State::expired);
  EXPECT_TRUE(state.replicas.at(0).expired);
  EXPECT_EQ(state.replicas.at(1).share, 1);
  EXPECT_EQ(state.waiting.at(0).range, (Range{0, midpoint - 1}));
}

TEST_F(RingViewTest, RejectsRecordedHasherThatIsPath) {
  const std::string path = HASHRING_BUILD_DIR "/lib/hashring/hasher-crc32.so";
  EXPECT_THROW(view_.hasher({.hasher = path}), ConfigError);
}

TEST_F(RingViewTest, SelectsMembersByIdProcessOrHost) {
  for (const char* id : {"a:1:00000001", "a:1:00000002", "a:2:00000003", "ab:1:00000004"}) {
    writer_.put_member(id, {});
  }
  EXPECT_EQ(view_.request_weight("a", 2).size(), 3);
  EXPECT_THAT(view_.request_weight("a:2", 3), ElementsAre(NodeName("a:2:00000003")));
  EXPECT_THAT(view_.request_weight("a:1:00000002", 4), ElementsAre(NodeName("a:1:00000002")));
  EXPECT_THAT([&] { view_.request_weight("a:1", 5); },
              testing::ThrowsMessage<ConfigError>(testing::StrEq(
                  R"("a:1" is ambiguous: specify one of "a:1:00000001", "a:1:00000002")")));
  EXPECT_EQ(store_->state.records.at("weight/a:1:00000001").value, "weight=2");
  EXPECT_FALSE(store_->state.records.contains("weight/ab:1:00000004"));
}

TEST_F(RingViewTest, ConcurrentDrainsLeaveOneWorkingNode) {
  writer_.put_member(member_a, {0});
  writer_.put_member(member_b, {midpoint});
  store_->before_next_commit = [&] { RingView({.store = store_}).request_weight("b", 0); };
  EXPECT_THAT([&] { view_.request_weight("a", 0); }, throws_with_message<Error>("no working node"));
  EXPECT_FALSE(store_->state.records.contains(std::string("weight/") + member_a));
}

/// Returns the member with the oldest claim on `point`, or an empty name if it is unclaimed.
NodeName find_oldest_claimant(const MemberMap& members, Point point) {
  std::map<Token, NodeName> claimants;
  for (const auto& [id, member] : members) {
    for (const Claim& claim : member.claims) {
      if (claim.range.contains(point)) {
        claimants.emplace(claim.token, id);
      }
    }
  }
  return claimants.empty() ? NodeName() : claimants.begin()->second;
}

TEST(WaitingRangesTest, MatchBruteForceSearchAtEachPoint) {
  check_property([](unsigned seed) {
    // With few points, at both ends of the ring, boundary cases and collisions are frequent.
    const std::vector<Point> candidate_points{
        0, 1, 2, 3, 4, midpoint, last_point - 2, last_point - 1, last_point};
    std::mt19937 random(seed);
    const auto store = std::make_shared<MemoryStore>();
    RingWriter writer(store);
    for (const char* id : {"c:1:00000000", "a:1:00000000", "b:1:00000000"}) {
      std::vector<Point> points;
      std::vector<Point> bounds;
      std::ranges::sample(candidate_points, std::back_inserter(points), 1 + unsigned(random() % 2),
                          random);
      std::ranges::sample(candidate_points, std::back_inserter(bounds), 4, random);
      writer.put_member(id, points,
                        {{{bounds[0], bounds[random() % 2]}}, {{bounds[2], bounds[3]}}});
    }
    const RingState state = RingView({.store = store}).read();
    for (const Point point : candidate_points) {
      const NodeName holder = find_oldest_claimant(writer.get_members(), point);
      const NodeName owner = state.layout->owner(point);
      const WaitingRange* waiting_range = state.waiting_at(point);
      RC_ASSERT((waiting_range != nullptr) == (holder != owner));
      if (waiting_range != nullptr) {
        RC_ASSERT(waiting_range->node.id() == owner.id());
        RC_ASSERT(waiting_range->holder.id() == holder.id());
      }
    }
  });
}

}  // namespace
}  // namespace hashring::test
