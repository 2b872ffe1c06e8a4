// Tests the parsers of URLs, replies and legacy members, and the host name resolver.

#include <hashring/errors.h>

#include <future>
#include <sstream>

#include "client/resolver.h"
#include "client/resp.h"
#include "client/url.h"
#include "redis/legacy.h"
#include "redis/script.h"
#include "store_helpers.h"
#include "test_support/fuzz.h"

namespace hashring::test {
namespace {

using redis::Address;
using redis::parse_url;
using redis::Value;
using testing::ElementsAre;

Value parse_reply(const std::string& bytes) {
  std::stringbuf source(bytes);
  return redis::ReplyReader(source).read_reply();
}

TEST(UrlTest, AppliesDefaults) {
  const redis::Url url = parse_url("redis://localhost");
  EXPECT_THAT(url.addresses, ElementsAre(Address{"localhost", 6379}));
  EXPECT_FALSE(url.uses_tls || url.password || url.database != 0);
  EXPECT_EQ(parse_url("redis://h/").database, 0U);
  EXPECT_EQ(parse_url("redis://h/3/").database, 3U);
  EXPECT_EQ(parse_url("redis://h?db=4").database, 4U);
}

TEST(UrlTest, ParsesEachTopology) {
  const redis::Url tls_url = parse_url("rediss://ann:p%40ss%2F+@[fd00::1]:7000/2");
  EXPECT_TRUE(tls_url.uses_tls);
  EXPECT_EQ(tls_url.user, "ann");
  EXPECT_EQ(tls_url.password, "p@ss/+");
  EXPECT_EQ(tls_url.addresses.at(0).to_string(), "[fd00::1]:7000");

  const redis::Url socket_url = parse_url("unix://:pw@/run/a@b.sock?db=5");
  EXPECT_THAT(socket_url.addresses, ElementsAre(Address{"/run/a@b.sock"}));
  EXPECT_EQ(socket_url.database, 5U);

  const redis::Url sentinel_url = parse_url("redis+sentinel://a,b:1,a/main/7");
  EXPECT_THAT(sentinel_url.addresses, ElementsAre(Address{"a", 26379}, Address{"b", 1}));
  EXPECT_EQ(sentinel_url.service_name, "main");
  EXPECT_EQ(sentinel_url.database, 7U);
  EXPECT_EQ(parse_url("rediss+cluster://a,b").topology, redis::Topology::cluster);
}

TEST(UrlTest, AcceptsUnencodedPassword) {
  EXPECT_EQ(parse_url("redis://:a@b/c#d?e:f@host/1").password, "a@b/c#d?e:f");
}

TEST(UrlTest, ReportsCauseAndOmitsPassword) {
  for (const auto& [url, expected_cause] : std::vector<std::pair<std::string, std::string>>{
           {"redis:secret", "must be followed by"},
           {"redis://", "host"},
           {"redis://user:secret", "port"},
           {"redis://:secret%zz@h", "%25"},
           {"redis://:secret@h:65536", "port"},
           {"redis://:secret@h/one", "database"},
           {"redis://h?password=secret", "option"},
           {"redis://:secret@::1", "brackets"},
           {"redis://:secret@a,b", "multiple hosts"},
           {"redis+sentinel://:secret@a,b", "name"},
           {"redis+cluster://:secret@a/1", "database 0"},
           {"unix://secret.sock", "absolute"},
           {"http://:secret@h", "must begin"}}) {
    EXPECT_THAT(get_error_message<ConfigError>([&] { parse_url(url); }),
                AllOf(HasSubstr(expected_cause), Not(HasSubstr("secret"))));
  }
}

TEST(RedisKeysTest, DerivesDistinctStateKeysInRingSlot) {
  const redis::Url cluster_url = parse_url("redis+cluster://h");
  EXPECT_EQ(redis::RedisKeys("a", cluster_url).state, "{a}:hashring");
  EXPECT_EQ(redis::RedisKeys("{a}", cluster_url).state, "{a}::hashring");
  EXPECT_THROW(redis::RedisKeys("a}b", cluster_url), ConfigError);
  EXPECT_NO_THROW(redis::RedisKeys("a}b", parse_url("redis://h")));
}

const std::string sample_reply =
    "*8\r\n$2\r\nok\r\n$9\r\na.b 1 2 0\r\n:17\r\n:99\r\n:4\r\n"
    "*1\r\n$22\r\na.b 3 17\n- h:1:ab left\r\n*1\r\n$15\r\nh:1:ef 4 80 1 0\r\n"
    "*2\r\n$8\r\n5:h:2:cd\r\n$3\r\n1.5\r\n";

TEST(RespTest, ParsesEachValueKind) {
  const Value value = parse_reply("*6\r\n:-7\r\n+OK\r\n$4\r\na\r\nb\r\n$-1\r\n*0\r\n-BUSY now\r\n");
  EXPECT_EQ(value.at(0).get_integer(), -7);
  EXPECT_EQ(value.at(1).get_string(), "OK");
  EXPECT_EQ(value.at(2).get_string(), "a\r\nb");
  EXPECT_EQ(value.at(3).kind, Value::Kind::null);
  EXPECT_TRUE(value.at(4).get_array().empty());
  EXPECT_EQ(value.at(5).get_error_code(), "BUSY");
}

TEST(RespTest, RejectsTruncatedReply) {
  for (std::size_t size = 0; size < sample_reply.size(); ++size) {
    EXPECT_THROW(parse_reply(sample_reply.substr(0, size)), StoreError) << size;
  }
}

TEST(RespTest, RejectsOversizedReplyFromHeader) {
  std::string nested_reply;
  for (int level = 0; level < 100; ++level) {
    nested_reply += "*1\r\n";
  }
  for (const std::string& bytes : {{"$67108865\r\n"}, {"*2000000000\r\n"}, nested_reply}) {
    EXPECT_THAT(get_error_message<StoreError>([&] { parse_reply(bytes); }), HasSubstr("limit"));
  }
  EXPECT_THROW(parse_reply("+" + std::string(5000, 'x') + "\r\n"), StoreError);
}

TEST(ResolverTest, SharesRunningLookupAndDiscardsCompletedLookup) {
  std::promise<void> unblock_promise;
  const auto call_count = std::make_shared<std::atomic<int>>(0);
  const auto blocking_lookup =
      [call_count, unblocked = unblock_promise.get_future().share()](const std::string&) {
        ++*call_count;
        unblocked.wait();
        return std::vector<std::string>{"127.0.0.1"};
      };
  EXPECT_THROW(redis::resolve_host("slow", redis::Deadline::from_timeout(10ms), blocking_lookup),
               StoreError);
  std::jthread([&](const std::stop_token& stop) {
    EXPECT_THROW(
        redis::resolve_host("slow", redis::Deadline::from_timeout(1h, stop), blocking_lookup),
        StoreError);
  }).request_stop();
  unblock_promise.set_value();
  // The lookup thread holds a copy of `call_count` until it exits.
  ASSERT_TRUE(wait_until([&] { return call_count.use_count(); }, 2));
  EXPECT_EQ(*call_count, 1);
  EXPECT_THAT(redis::resolve_host("slow", redis::Deadline::from_timeout(30s), blocking_lookup),
              ElementsAre("127.0.0.1"));
  EXPECT_EQ(*call_count, 2);
}

TEST(FuzzTest, ParsesOrRejectsMutatedUrls) {
  fuzz_decoder({"rediss://u:p%40@[::1]:7/2", "unix://:p@/a/b?db=1", "redis+sentinel://a:1,b/m/1"},
               [](const std::string& input) {
                 const redis::Url url = parse_url(input);
                 EXPECT_FALSE(url.addresses.at(0).host.empty()) << quote(input);
               });
}

TEST(FuzzTest, DecodesOrRejectsMutatedReplies) {
  redis::LegacyReader legacy_reader({});
  ASSERT_EQ(redis::decode_store_reply(parse_reply(sample_reply), legacy_reader)
                .changes.legacy_replicas.size(),
            1U);
  fuzz_decoder({sample_reply}, [&](const std::string& input) {
    redis::decode_store_reply(parse_reply(input), legacy_reader);
  });
}

TEST(FuzzTest, DecodesOrRejectsMutatedLegacyMembers) {
  fuzz_decoder({"4294967295:h\xC3\xB6st:12:0a0b0c0d 1798900000.25"}, [](const std::string& input) {
    const std::size_t space_index = input.rfind(' ');
    const auto replica = redis::decode_legacy_replica(input.substr(0, space_index),
                                                      input.substr(space_index + 1), {});
    if (!replica) {
      throw StoreError("malformed");
    }
    EXPECT_EQ(std::ranges::count(replica->name, ':'), 2) << quote(input);
    EXPECT_THAT(replica->name, Not(HasSubstr("\xff")));
    EXPECT_GE(replica->heartbeat, StoreTime());
  });
}

}  // namespace
}  // namespace hashring::test
