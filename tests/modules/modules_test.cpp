#include <hashring/errors.h>
#include <hashring/hasher.h>
#include <hashring/module.h>
#include <hashring/store.h>

#include <csignal>

#include "test_support/matchers.h"
#include "test_support/temp_directory.h"

namespace hashring::test {
namespace {

const std::string shipped_module_directory = HASHRING_BUILD_DIR "/lib/hashring/";
const std::string test_module_directory = HASHRING_BUILD_DIR "/tests/test_modules/";

auto make_load_call(const std::string& spec) {
  return [spec] { Modules().load<Hasher>(spec); };
}

TEST(ModulesTest, LoadsByNameOrPath) {
  EXPECT_EQ(Modules().load<Hasher>("crc32")->name(), "crc32");
  EXPECT_EQ(Modules().load<Hasher>(shipped_module_directory + "hasher-crc32.so")->name(), "crc32");
}

TEST(ModulesTest, LoadingLeavesSignalMaskUnchanged) {
  // The Redis store links Poco, which blocks SIGPIPE when it is loaded. This executable does not.
  sigset_t mask;
  ::sigemptyset(&mask);
  ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  Modules().load<MembershipStore>("redis://127.0.0.1:1", {.ring = "ring"});
  ::pthread_sigmask(SIG_SETMASK, nullptr, &mask);
  EXPECT_TRUE(::sigisemptyset(&mask));
}

TEST(ModulesTest, ConfiguredDirectoryTakesPrecedence) {
  const TempDirectory directory;
  std::filesystem::copy(shipped_module_directory + "hasher-crc32.so",
                        directory / "hasher-xxhash.so");
  EXPECT_EQ(Modules({directory.get_path()}).load<Hasher>("xxhash")->name(), "crc32");
  EXPECT_THAT([&] { Modules({directory / "absent"}); },
              throws_with_message<ConfigError>("does not exist"));
}

TEST(ModulesTest, DoesNotSearchWorkingDirectoryForName) {
  const TempDirectory directory;
  std::filesystem::copy(shipped_module_directory + "hasher-crc32.so",
                        directory / "hasher-custom.so");
  const std::filesystem::path initial_directory = std::filesystem::current_path();
  std::filesystem::current_path(directory.get_path());
  EXPECT_THAT(make_load_call("custom"), throws_with_message<ConfigError>("unknown hasher"));
  EXPECT_THAT(make_load_call("hasher-custom.so"),
              throws_with_message<ConfigError>("unknown hasher"));
  EXPECT_NO_THROW(make_load_call("./hasher-custom.so")());
  std::filesystem::current_path(initial_directory);
}

TEST(ModulesTest, UnknownNameErrorListsAvailableModules) {
  EXPECT_THAT(make_load_call("xxh3"),
              throws_with_message<ConfigError>(R"(unknown hasher "xxh3" (found: crc32, xxhash))"));
}

TEST(ModulesTest, MistypedStoreUrlErrorOmitsPassword) {
  for (const char* url : {"redsi://:hunter2@host", "hunter2@host:6379", "redis//hunter2@host",
                          "redis//user:hunter2@host"}) {
    EXPECT_THAT([&] { Modules().load<MembershipStore>(url); },
                testing::ThrowsMessage<ConfigError>(testing::Not(testing::HasSubstr("hunter2"))));
  }
}

TEST(ModulesTest, InvalidModuleErrorStatesCause) {
  const TempDirectory directory;
  EXPECT_THAT(make_load_call(directory / "absent.so"),
              throws_with_message<ConfigError>("no such file"));
  EXPECT_THAT(make_load_call(directory.write_file("text.so", "text")),
              throws_with_message<ConfigError>("not a hashring module"));
  EXPECT_THAT(make_load_call(test_module_directory + "hasher-no_entry.so"),
              throws_with_message<ConfigError>("does not export hashring_module"));
  EXPECT_THAT(make_load_call(test_module_directory + "hasher-other_abi.so"),
              throws_with_message<ConfigError>("has ABI version 3"));
  EXPECT_THAT(make_load_call(shipped_module_directory + "store-local.so"),
              throws_with_message<ConfigError>("is a store module"));
}

TEST(ModulesTest, ListIncludesInvalidModules) {
  const std::vector<ModuleInfo> modules = Modules({test_module_directory}).list();
  const auto invalid_module = std::ranges::find(modules, "other_abi", &ModuleInfo::name);
  ASSERT_NE(invalid_module, modules.end());
  EXPECT_THAT(invalid_module->summary, testing::HasSubstr("ABI version"));
  EXPECT_NE(std::ranges::find(modules, "xxhash", &ModuleInfo::name), modules.end());
}

}  // namespace
}  // namespace hashring::test
