#include "protocol/membership_cache.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "protocol/mirror_points.h"
#include "ring/ranges.h"
#include "test_support/memory_store.h"
#include "test_support/property.h"
#include "test_support/scripted_member.h"

namespace hashring::test {
namespace {

using testing::ElementsAre;

TEST(MembershipCache, AppliedDeltasMatchSnapshot) {
  check_property([](unsigned seed) {
    std::mt19937 random(seed);
    const auto store = std::make_shared<MemoryStore>();
    ScriptedMember writer(store);
    writer.join_ring({});
    for (unsigned step = 1; step < 40; ++step) {
      writer.id = fmt::format("host:1:{}", random() % 12);
      MemberRecord record{.lease = 60s,
                          .weight = double(random() % 3),
                          .join_revision = step,
                          .acknowledged_revision = step};
      std::ranges::sample(std::array<Point, 6>{0, 1, 2, 3, 4, 5}, std::back_inserter(record.points),
                          static_cast<int>(random() % 4), random);
      const MemberRecord* base = writer.cache.find_member(writer.id);
      store->legacy_replicas.assign(step / 8 % 3, {step / 8, "old:1:0"});
      if (random() % 8 == 0) {
        writer.leave_ring();
      } else {
        writer.commit({.writes = {{writer.id, encode_member(record),
                                   base != nullptr ? encode_member_patch(*base, record) : ""}}});
      }
      if (random() % 2 == 0) {
        continue;  // The next layout is then built from several changes.
      }
      MembershipCache snapshot;
      snapshot.apply_changes({}, store->read_changes({}, {}));
      const Layout& incremental_layout = *writer.cache.get_layout();
      RC_ASSERT(writer.cache.get_members() == snapshot.get_members());
      RC_ASSERT(writer.cache.get_last_join_revision() == snapshot.get_last_join_revision());
      RC_ASSERT(writer.cache.get_acknowledged_revision() == snapshot.get_acknowledged_revision());
      RC_ASSERT(std::ranges::equal(incremental_layout.ring.replicas(),
                                   snapshot.get_layout()->ring.replicas()));
      RC_ASSERT(std::ranges::equal(
          incremental_layout.peers, snapshot.get_layout()->peers,
          [](const Peer& a, const Peer& b) { return a.name == b.name && a.weight == b.weight; }));
    }
  });
}

TEST(MembershipCache, RequestsSnapshotAfterPatchWithUnknownBase) {
  MembershipCache cache;
  cache.apply_delta({"e", 0, 5});
  cache.apply_delta({"e", 5, 6, {{Change::Kind::patch, "a:1:0", "base=4 points+=1", 6}}});
  EXPECT_TRUE(cache.make_query().snapshot);
  EXPECT_EQ(cache.classify_delta({"e", 6, 7}), MembershipCache::DeltaOrder::gap);
  cache.apply_delta({"e", 0, 7, {{Change::Kind::put, "a:1:0", "lease=1000000 points=1", 6}}});
  EXPECT_FALSE(cache.make_query().snapshot);
}

TEST(MembershipCache, AppliesResumePatchToPreviousEpochRecord) {
  MembershipCache cache;
  cache.apply_delta({"first", 0, 5, {{Change::Kind::put, "a:1:0", "lease=1000000 points=1", 4}}});
  cache.apply_delta({"second", 0, 6});
  EXPECT_EQ(cache.find_member("a:1:0"), nullptr);
  cache.apply_delta({"second", 6, 7, {{Change::Kind::patch, "a:1:0", "base=4 digest=9", 7}}});
  EXPECT_THAT(cache.find_member("a:1:0")->points, ElementsAre(1));
}

TEST(MembershipCache, CountsEachLiveLegacyProcessOnce) {
  MembershipCache cache;
  const Changes changes{.legacy_replicas = {{1, "h:1:aaaaaaaa"},
                                            {2, "h:1:bbbbbbbb"},
                                            {3, "h:2:cccccccc"},
                                            {4, "h:3:dddddddd", {}, true}}};
  cache.apply_changes({}, changes);
  EXPECT_EQ(cache.get_layout()->peers.size(), 2U);
  EXPECT_EQ(cache.get_layout()->owner(4).process(), "h:2");
}

TEST(FindOldestClaims, SelectsSmallestTokenWhereClaimsOverlap) {
  const MemberMap members{{"a", {.claims = {{{0, 9}, 1}, {{20, 29}, 8}, {{35, 50}, 2}}}},
                          {"b", {.claims = {{{5, 40}, 5}}}}};
  std::vector<Range> ranges_of_b;
  for (const OldestClaim& oldest : find_oldest_claims(members, std::array{Range{5, 40}})) {
    if (*oldest.member == "b") {
      append_merged(ranges_of_b, oldest.range);
    }
  }
  EXPECT_THAT(ranges_of_b, ElementsAre(Range{10, 34}));
}

TEST(ComputeMirrorPoints, KeepsRemovedPointWhileRangeDrains) {
  const std::vector<Point> mirrored{10, 20, 30};
  EXPECT_THAT(compute_mirror_points(std::array<Point, 1>{10}, mirrored, {}), ElementsAre(10));
  EXPECT_THAT(
      compute_mirror_points(std::array<Point, 1>{10}, mirrored, std::array{Claim{{22, 25}}}),
      ElementsAre(10, 20));
  EXPECT_THAT(compute_mirror_points({}, mirrored, std::array{Claim{{10, 20}}}),
              ElementsAre(10, 20));
  EXPECT_THAT(compute_mirror_points({}, mirrored, std::array{Claim{{0, 5}}}), ElementsAre(30));
}

}  // namespace
}  // namespace hashring::test
