#include <hashring/errors.h>
#include <hashring/settings.h>

#include "test_support/matchers.h"
#include "test_support/wait.h"

namespace hashring::test {
namespace {

std::optional<Duration> parse_duration(const std::string& text) {
  return Settings{{"wait", text}}.duration("wait", 0s, 2h);
}

TEST(SettingsTest, ParsesDurationsWithUnit) {
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("1.5s"), 1500ms);
  EXPECT_EQ(parse_duration("2 m"), 2min);
  EXPECT_EQ(parse_duration("1h"), 1h);
  EXPECT_EQ(parse_duration("0"), 0s);
  for (const char* invalid_text : {"60", "", "s", "-1s", "3h", "nans", "1e99s", "1,5s"}) {
    EXPECT_THAT([&] { parse_duration(invalid_text); },
                throws_with_message<ConfigError>("wait must be from 0s to"))
        << invalid_text;
  }
}

TEST(SettingsTest, ErrorIncludesValueAndOrigin) {
  Settings settings;
  settings.set("replicas", "many", "ring.toml:7");
  EXPECT_THAT([&] { settings.integer("replicas", 1, 9); },
              throws_with_message<ConfigError>(
                  R"(ring.toml:7: replicas must be an integer from 1 to 9, not "many")"));
  EXPECT_THAT(
      [&] { settings.allow_only({"a", "b"}); },
      throws_with_message<ConfigError>(R"(ring.toml:7: unknown setting "replicas" (known: a, b))"));
  EXPECT_EQ(settings.number("absent", 0, 1), std::nullopt);
}

}  // namespace
}  // namespace hashring::test
