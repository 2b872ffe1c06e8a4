#include <gmock/gmock.h>
#include <hashring/node.h>
#include <hashring/ring_view.h>

#include "test_support/redis_server.h"
#include "test_support/temp_directory.h"

namespace hashring::test {
namespace {

class ModuleContextTest : public testing::Test {
 protected:
  /// Constructs a `Loader` with the context logging hasher, and checks what the hasher logged. The
  /// store is Redis, because the local store has no settings.
  template <typename Loader, typename Options>
  static void expect_store_in_module_context() {
    const RedisServer server;
    const TempDirectory directory;
    const std::string password_file = directory.write_file("password", "secret");
    std::vector<std::string> messages;
    Options options;
    options.store = server.get_url();
    options.store_settings.set("password-file", password_file);
    options.hasher = HASHRING_BUILD_DIR "/tests/test_modules/hasher-context_logging.so";
    options.log = [&](const LogRecord& record) { messages.push_back(record.message); };
    {
      const Loader loader(options);  // Its destructor flushes the log.
    }
    EXPECT_THAT(messages, testing::Contains("store=" + server.get_url()));
    EXPECT_THAT(messages, testing::Contains("password-file=" + password_file));
  }
};

TEST_F(ModuleContextTest, NodePassesStoreUrlAndSettingsToModules) {
  expect_store_in_module_context<Node, NodeOptions>();
}

TEST_F(ModuleContextTest, RingViewPassesStoreUrlAndSettingsToModules) {
  expect_store_in_module_context<RingView, ViewOptions>();
}

}  // namespace
}  // namespace hashring::test
