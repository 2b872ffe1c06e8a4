#include "protocol/record_codec.h"

#include <hashring/store_codec.h>

#include "protocol/membership_cache.h"
#include "test_support/fuzz.h"
#include "test_support/matchers.h"
#include "test_support/property.h"
#include "test_support/wait.h"

namespace hashring::test {
namespace {

/// A format 2 member record with every field. All later releases must be able to decode it.
constexpr std::string_view stored_member =
    "lease=60000000 hasher=crc32 lock=boot.lock weight=1.5 weight_revision=3 max_keys=50 "
    "metadata=18446744073709551615 stopping=1 joined=4 ack=5 digest=6 longest_lease=2000000 "
    "points=0,4294967295 claims=0-8@9007199254740991,9-4294967295@7";

const std::string stored_delta = "ab12.7 8 9\n= web-1:42:0badf00d " + std::string(stored_member) +
                                 "\n=2 ring oldest_reader=2 epoch=ab12.7"
                                 "\n+ web-1:42:0badf00d base=9 points-=0 claims-=0 claims+=1-2@0"
                                 "\n= weight/a:1:00000001 weight=0.25"
                                 "\n= departed/a:2:00000002 epoch=e had_lease=1 claims=1-2@3"
                                 "\n- a:1:00000001 expired";

TEST(RecordCodec, DecodesAndEncodesFormat2) {
  const MemberRecord expected{.lease = 60s,
                              .hasher = "crc32",
                              .crash_lock = "boot.lock",
                              .weight = 1.5,
                              .weight_revision = 3,
                              .max_keys = 50,
                              .metadata = ~std::uint64_t{0},
                              .stopping = true,
                              .join_revision = 4,
                              .acknowledged_revision = 5,
                              .members_digest = 6,
                              .longest_lease = 2s,
                              .points = {0, last_point},
                              .claims = {{{0, 8}, 9007199254740991}, {{9, last_point}, 7}},
                              .revision = 9};
  EXPECT_EQ(decode_member(stored_member, 9), expected);
  EXPECT_EQ(encode_member(expected), stored_member);
  EXPECT_EQ(encode_delta(decode_delta(stored_delta)), stored_delta);
}

TEST(RecordCodec, DecodesZeroTokenAndJoinRevisionAsWriteRevision) {
  const MemberRecord record = decode_member("lease=1000000 claims=0-1@0,2-3@5", 9);
  EXPECT_EQ(record.join_revision, 9U);
  EXPECT_EQ(record.claims, (std::vector<Claim>{{{0, 1}, 9}, {{2, 3}, 5}}));
}

TEST(RecordCodec, SkipsUnknownFields) {
  MemberRecord record = decode_member("zone=eu-1 lease=1000000 flag pins+=1,2 points=7", 9);
  EXPECT_EQ(record, decode_member("lease=1000000 points=7", 9));
  EXPECT_TRUE(apply_member_patch(record, "base=9 zone=us points+=8", 10));
  EXPECT_EQ(record.points, (std::vector<Point>{7, 8}));
  EXPECT_EQ(decode_header("oldest_reader=2 writer=3 epoch=e", 1).verified_epoch, "e");
}

TEST(RecordCodec, RejectsHeaderThatRequiresNewerReader) {
  EXPECT_THAT([] { decode_header("oldest_reader=3 epoch=e", 1); },
              throws_with_message<ConfigError>("stored in format 3"));
}

TEST(RecordCodec, RejectsMalformedValues) {
  for (const std::string field :
       {"lease=0", "lease=-1", "points=4294967296", "points=2,1", "claims=5-4@1", "claims=1",
        "claims=1-5@1,5-6@1", "weight=nan", "weight=-1", "lock=../x", "max_keys=x"}) {
    EXPECT_THAT([&] { decode_member("lease=1000000 " + field, 1); },
                throws_with_message<StoreError>("malformed"))
        << field;
  }
}

TEST(RecordCodec, PatchReproducesRecordAndAppliesOnlyToItsBase) {
  check_property([](unsigned seed) {
    std::mt19937 random(seed);
    const auto draw_record = [&] {
      MemberRecord record{
          .lease = 1s, .weight = double(random() % 2), .stopping = random() % 2 == 0};
      for (Point point = 0; point < 20; point += 2) {
        if (random() % 2 == 0) {
          record.points.push_back(point);
        }
        if (random() % 2 == 0) {
          record.claims.push_back({{point, point + Point(random() % 2)}, random() % 2});
        }
      }
      return record;
    };
    MemberRecord base = decode_member(encode_member(draw_record()), 5);
    const MemberRecord record = draw_record();
    const std::string patch = encode_member_patch(base, record);
    RC_ASSERT(apply_member_patch(base, patch, 6).has_value());
    RC_ASSERT(base == decode_member(encode_member(record), 6));
    RC_ASSERT(!apply_member_patch(base, patch, 7).has_value());
  });
}

TEST(Fuzz, DecodesOrRejectsMutatedDeltas) {
  fuzz_decoder({stored_delta}, [](const std::string& input) {
    const Delta delta = decode_delta(input);
    EXPECT_TRUE(decode_delta(encode_delta(delta)) == delta) << quote(input);
    MembershipCache cache;
    cache.apply_delta(delta);
    EXPECT_EQ(cache.get_layout()->peers.size(), cache.get_members().size());
  });
}

}  // namespace
}  // namespace hashring::test
