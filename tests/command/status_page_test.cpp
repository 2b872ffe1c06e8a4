// Tests the status page in headless Chromium.

#include <fmt/format.h>

#include "command_fleet.h"

namespace hashring::test {
namespace {

/// Opens the status page on `port`, and runs `steps`, which browser.py documents.
Process start_browser(std::uint16_t port, const StringList& steps) {
  const StringList command{"python3", HASHRING_SOURCE_DIR "/tests/command/browser.py",
                           fmt::format("http://127.0.0.1:{}/", port)};
  return Process({.command = command + steps});
}

TEST(StatusPageTest, RefreshesAndEscapesHtmlInNamesAndKeys) {
  const std::string markup = "<img src=x><b>&amp;";
  const std::uint16_t port = reserve_free_port();
  const RedisServer redis;
  CommandFleet fleet(redis.get_url());
  fleet.join_node("a", {"--http", std::to_string(port)});
  fleet.join_node("b");
  fleet.join_node("c");
  Process browser =
      start_browser(port, {
                              "wait=getElement('nodes').rows.length == 3",
                              "print=getElement('summary').textContent",
                              "type=" + markup,
                              "wait=getElement('owner').textContent.includes('belongs')",
                              "print=getElement('owner').textContent",
                              "wait=getElement('nodes').rows.length == 300",
                              "print=getElement('nodes').innerText",
                              "print=`${document.querySelectorAll('img, b').length} elements`",
                              "print=`overflow ${document.body.scrollWidth > innerWidth}`",
                          });
  // Add the other 297 nodes only after the first two `print` steps, or if the browser has failed.
  const auto get_browser_progress = [&] {
    return std::pair(split_lines(browser.read_stdout()).size(), browser.is_running());
  };
  ASSERT_TRUE(wait_until(
      get_browser_progress,
      testing::AnyOf(testing::Pair(testing::Ge(2U), true), testing::Pair(testing::_, false)),
      120s));
  StringList replicas{"7:" + markup + ":1:00000000"};
  for (Point index = 1; index < 297; ++index) {
    replicas.push_back(fmt::format("{}:old-{}:1:00000000", index * 14'000'000, index));
  }
  add_legacy_replicas(redis, replicas);
  ASSERT_EQ(browser.wait_for_exit(120s), 0) << browser.read_stderr();

  const std::string output = browser.read_stdout();
  const Point point = Modules().load<Hasher>("xxhash")->ring_point(markup);
  EXPECT_THAT(output, testing::StartsWith("3 nodes"));
  EXPECT_THAT(output, HasSubstr(fmt::format("“{}” is at point {}", markup, point)));
  EXPECT_THAT(output, HasSubstr(markup + ":1\tworking, legacy\t"));
  EXPECT_THAT(output, testing::EndsWith("0 elements\noverflow false\n"));
}

}  // namespace
}  // namespace hashring::test
