#include <hashring/errors.h>
#include <hashring/key_source.h>
#include <hashring/module.h>

#include <filesystem>
#include <fstream>
#include <future>

#include "host_fixture.h"
#include "test_support/matchers.h"

namespace hashring::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

std::shared_ptr<KeySource> load_key_source(const std::string& spec) {
  return Modules().load(Choice<KeySource>(spec));
}

Strings to_strings(const KeyList& list) {
  Strings keys;
  for (std::size_t i = 0; i < list.size(); ++i) {
    keys.emplace_back(list[i]);
  }
  return keys;
}

KeyList parse_key_file(std::string_view content) {
  const TempDirectory directory;
  return load_key_source("file:" + directory.write_file("keys", content))->read({});
}

TEST(KeyListTest, AcceptsOnlyNonEmptyUtf8KeysWithinSizeLimit) {
  KeyList list;
  for (const std::string& key : {"a\xFF"s, "\xC3"s, "\xC0\x80"s, "\xED\xA0\x80"s, "\x80"s}) {
    EXPECT_THAT([&] { list.add(key); }, throws_with_message<ConfigError>("is not UTF-8"));
  }
  EXPECT_THAT([&] { list.add("a\0b"s); }, throws_with_message<ConfigError>("NUL"));
  EXPECT_THAT([&] { list.add(""); }, throws_with_message<ConfigError>("empty"));
  EXPECT_THAT([&] { list.add(std::string(4097, 'k')); },
              throws_with_message<ConfigError>("the limit is 4096"));
  const Strings valid_keys{std::string(4096, 'k'), "ключ 鍵 🔑", "\x01\x7F"};
  for (const std::string& key : valid_keys) {
    list.add(key);
  }
  EXPECT_EQ(to_strings(list), valid_keys);
}

TEST(RangeSourceTest, IncludesBothBounds) {
  EXPECT_EQ(to_strings(load_key_source("8..11")->read({})), (Strings{"8", "9", "10", "11"}));
  EXPECT_EQ(to_strings(load_key_source("range:-1..0")->read({})), (Strings{"-1", "0"}));
  const std::string max_int64 = "9223372036854775807";
  EXPECT_EQ(to_strings(load_key_source(max_int64 + ".." + max_int64)->read({})),
            Strings{max_int64});
}

TEST(RangeSourceTest, RejectsMalformedAndOversizedRanges) {
  for (const char* spec : {"9..0", "00..99", "0..", "a..z", "0...9", "range", "0..1e3"}) {
    EXPECT_THAT([&] { load_key_source(spec); },
                throws_with_message<ConfigError>("must be FIRST..LAST"))
        << spec;
  }
  for (const char* spec :
       {"0..10000000", "0..99999999999", "-9223372036854775808..9223372036854775807"}) {
    EXPECT_THAT([&] { load_key_source(spec); },
                throws_with_message<ConfigError>("limit of 10000000"))
        << spec;
  }
}

TEST(KeyFileTest, IgnoresLineEndingStyleWhitespaceAndByteOrderMarks) {
  for (const char* content :
       {"a\nb c\né\n", "a\r\nb c\r\né\r\n", "a\rb c\ré\r", "a\nb c\né", "\n\na\n \t\nb c\né\n\n",
        "  a \n\tb c\t\né\u00A0\n", "\uFEFFa\n\uFEFFb c\né\n"}) {
    EXPECT_EQ(to_strings(parse_key_file(content)), (Strings{"a", "b c", "é"})) << content;
  }
  EXPECT_EQ(to_strings(parse_key_file("\t1\n\t2\n")), (Strings{"1", "2"}));
  EXPECT_EQ(parse_key_file("").size(), 0U);
}

TEST(KeyFileTest, ParsesCostsFromSecondColumn) {
  const KeyList list = parse_key_file("a\nb \t 2.5\r\nc\t\t0\nd\n");
  ASSERT_EQ(to_strings(list), (Strings{"a", "b", "c", "d"}));
  EXPECT_EQ((std::vector{list.cost(0), list.cost(1), list.cost(2), list.cost(3)}),
            (std::vector<float>{1, 2.5, 0, 1}));
}

TEST(KeyFileTest, ReportsCauseAndLineNumberOfParseError) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\xFF\xFE"s + "a\0\n\0"s, "is UTF-16"},
      {"\0a\0\n"s, "is UTF-16"},
      {"a\r\n\r\ncaf\xE9\r\n", "line 3: the key \"caf"},
      {"key\tcost\n", "line 1: the value after the tab must be the key's cost"},
      {"\t2\na\t1\n", "line 1: there is a cost but no key"},
      {"a\t1,5\n", "not \"1,5\""},
      {"a\t-1\n", "the cost of \"a\" must be from 0"},
      {"a\tnan\n", "the cost of \"a\" must be from 0"}};
  for (const auto& [content, expected_error] : cases) {
    EXPECT_THAT([&] { parse_key_file(content); }, throws_with_message<ConfigError>(expected_error));
  }
}

TEST(KeyFileTest, RejectsInvalidPathAndOversizedFile) {
  const TempDirectory directory;
  const auto read_keys = [](const std::string& path) { load_key_source("file:" + path)->read({}); };
  EXPECT_THAT([&] { read_keys(directory / "missing"); },
              throws_with_message<ConfigError>("No such file"));
  EXPECT_THAT([&] { read_keys(directory.get_path()); },
              throws_with_message<ConfigError>("not a regular file"));
  EXPECT_THAT([&] { read_keys(""); }, throws_with_message<ConfigError>("needs a path"));
  fs::resize_file(directory.write_file("oversized", ""), KeyList::max_total_bytes + 1);
  EXPECT_THAT([&] { read_keys(directory / "oversized"); },
              throws_with_message<ConfigError>("limit of 1 GiB"));
}

class KeyFileWatchTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(to_strings(source_->read({})), Strings{"a"}); }

  /// Blocks until the source reports a change, and returns the new list.
  Strings read_next_list() {
    source_->wait({});
    return to_strings(source_->read({}));
  }

  TempDirectory directory_;
  std::string path_ = directory_.write_file("keys", "a\n");
  std::shared_ptr<KeySource> source_ = load_key_source("file:" + path_);
};

TEST_F(KeyFileWatchTest, DetectsWriteRenameAndRemoval) {
  directory_.write_file("keys", "bb\n");
  EXPECT_EQ(read_next_list(), Strings{"bb"});
  fs::rename(directory_.write_file("new", "cc\n"), path_);
  EXPECT_EQ(read_next_list(), Strings{"cc"});
  fs::remove(path_);
  EXPECT_THAT([&] { read_next_list(); }, throws_with_message<ConfigError>("No such file"));
  directory_.write_file("keys", "d\n");
  EXPECT_EQ(read_next_list(), Strings{"d"});
}

TEST_F(KeyFileWatchTest, DetectsKubernetesStyleSymlinkSwap) {
  fs::create_symlink("..data/keys", directory_ / "link");
  fs::rename(directory_ / "link", path_);
  for (const std::string version : {"v1", "v2"}) {
    fs::create_directory(directory_ / version);
    directory_.write_file(version + "/keys", version);
    fs::create_symlink(version, directory_ / "..data_tmp");
    fs::rename(directory_ / "..data_tmp", directory_ / "..data");
    EXPECT_EQ(read_next_list(), Strings{version});
  }
}

TEST_F(KeyFileWatchTest, WaitsUntilWriterClosesFile) {
  for (const bool recreates_file : {false, true}) {
    if (recreates_file) {
      fs::remove(path_);
    }
    std::ofstream writer(path_);
    writer << (recreates_file ? "" : "b\n") << std::flush;
    auto future_keys = std::async([&] { return read_next_list(); });
    EXPECT_EQ(future_keys.wait_for(700ms), std::future_status::timeout);
    writer << (recreates_file ? "b\nc\n" : "c\n");
    writer.close();
    EXPECT_EQ(future_keys.get(), (Strings{"b", "c"}));
  }
}

TEST_F(KeyFileWatchTest, ReadsContinuouslyChangingFile) {
  for (const bool uses_rename : {false, true}) {
    const std::jthread writer([&](const std::stop_token& stop) {
      for (int version = 0; !stop.stop_requested(); ++version) {
        if (uses_rename) {
          fs::rename(directory_.write_file("new", "renamed\n" + std::to_string(version)), path_);
        } else {
          std::ofstream(path_, std::ios::app) << version << '\n';
        }
        std::this_thread::sleep_for(20ms);
      }
    });
    const Strings keys = read_next_list();
    EXPECT_EQ(keys.front(), uses_rename ? "renamed" : "a");
    EXPECT_GT(keys.size(), 1U);
  }
}

TEST_F(KeyFileWatchTest, WaitsForWriterThatUsesHardLink) {
  const TempDirectory other_directory;
  fs::create_hard_link(path_, other_directory / "link");
  std::ofstream writer(other_directory / "link");
  auto future_keys = std::async([&] { return read_next_list(); });
  std::ofstream(path_, std::ios::app).close();
  EXPECT_EQ(future_keys.wait_for(700ms), std::future_status::timeout);
  writer << "b";
  writer.close();
  EXPECT_EQ(future_keys.get(), Strings{"b"});
}

TEST_F(KeyFileWatchTest, InitialReadOmitsIncompleteLineOfOpenFile) {
  std::ofstream writer(path_);
  writer << "acme\nglob" << std::flush;
  source_ = load_key_source("file:" + path_);
  EXPECT_EQ(to_strings(source_->read({})), Strings{"acme"});
  writer << "ex";
  writer.close();
  EXPECT_EQ(read_next_list(), (Strings{"acme", "globex"}));
}

TEST_F(KeyFileWatchTest, ReadsOnlyCompleteLinesFromAppendingWriter) {
  std::ofstream writer(path_, std::ios::app);
  writer << "b" << std::flush;
  auto future_keys = std::async([&] { return read_next_list(); });
  EXPECT_EQ(future_keys.wait_for(600ms), std::future_status::timeout);
  writer << "c\n" << std::flush;
  EXPECT_EQ(future_keys.get(), (Strings{"a", "bc"}));
}

}  // namespace
}  // namespace hashring::test
