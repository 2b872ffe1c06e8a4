// Tests the behaviour of the local store that the store contract does not cover.

#include <fmt/format.h>
#include <hashring/node.h>

#include <csignal>
#include <deque>

#include "local_ring_directory.h"
#include "ring_file_codec.h"
#include "test_support/fuzz.h"
#include "test_support/matchers.h"
#include "test_support/process.h"
#include "test_support/wait.h"
#include "util/private_directory.h"
#include "util/text.h"

namespace hashring::test {
namespace {

namespace fs = std::filesystem;

class LocalStoreTest : public testing::Test {
 protected:
  NodeOptions make_options() const {
    return {.store = ring_.get_url(), .lock_folder = temp_directory_ / "locks", .log = {}};
  }

  TempDirectory temp_directory_;
  LocalRingDirectory ring_;
  ScriptedMember member_{open_store(ring_.get_url())};
};

TEST_F(LocalStoreTest, RejectsNewerFormatWithoutModifyingFile) {
  ring_.replace_files("70.otherboot.0", "3 unknown");
  EXPECT_THAT([&] { member_.refresh_cache(); },
              throws_with_message<ConfigError>("stored in format 3"));
  EXPECT_EQ(read_file(ring_.get_state_path()), "3 unknown");
}

TEST_F(LocalStoreTest, ReportsPathOfCorruptFile) {
  ring_.replace_files("70." + get_boot_id() + ".0", "2   0000\t0");
  EXPECT_THAT([&] { member_.refresh_cache(); },
              throws_with_message<StoreError>(ring_.get_ring_path()));
}

TEST_F(LocalStoreTest, SkipsTruncatedTransaction) {
  const Cursor cursor = member_.join_ring({1}).changes.cursor;
  const std::string line = local::encode_transaction({.identity = get_boot_id()},
                                                     {.query = {cursor}, .writes = {{"x", "1"}}});
  for (std::size_t size = 1; size < line.size() - 1; ++size) {
    std::ofstream(ring_.get_state_path(), std::ios::app) << line.substr(0, size);
    ASSERT_EQ(member_.renew_lease().changes.cursor, cursor) << size;
  }
}

TEST_F(LocalStoreTest, KeepsUnleasedRecordsAndReportsNoEarlierMembersAfterReboot) {
  member_.join_ring({1});
  const Revision revision = member_.commit({.writes = {{"pin/7", "a"}}}).changes.cursor.revision;
  member_.store.reset();
  std::string content = read_file(ring_.get_state_path());
  for (std::size_t position = 0; (position = content.find(get_boot_id())) != std::string::npos;) {
    content.replace(position, get_boot_id().size(), "otherboot");
  }
  ring_.replace_files(fmt::format("{}.otherboot.0", revision), content);

  const Changes changes = open_store(ring_.get_url())->commit({}, {}).changes;
  EXPECT_TRUE(changes.no_earlier_members);
  EXPECT_GT(changes.cursor.revision, revision);
  EXPECT_THAT(changes.deltas.at(0).changes,
              testing::Contains(Change{Change::Kind::put, "pin/7", "a", revision}));
}

TEST_F(LocalStoreTest, RevisionsIncreaseAfterPowerFailureEmptiesFile) {
  const Revision future_revision = member_.refresh_cache().cursor.revision + 3'600'000'000;
  const Revision revision =
      member_.store->commit({.query = {{"other", future_revision}}}, {}).changes.cursor.revision;
  const std::string version = ring_.get_version();
  ring_.replace_files(version.substr(0, version.find('.')) + ".otherboot.0", "");
  EXPECT_GT(open_store(ring_.get_url())->commit({}, {}).changes.cursor.revision, revision);
}

TEST_F(LocalStoreTest, DeletedRingIsNewOnlyIfNoMemberIsRunning) {
  const auto is_new_after_deletion = [&] {
    fs::remove_all(ring_.get_store_path());
    return open_store(ring_.get_url())->commit({}, {}).changes.no_earlier_members;
  };
  member_.join_ring({1});
  EXPECT_FALSE(is_new_after_deletion());
  member_.join_ring({1});
  member_.commit({.lease = {{member_.id}}, .writes = {{member_.id}}});
  EXPECT_TRUE(is_new_after_deletion());
}

TEST_F(LocalStoreTest, RejectsDirectoryWritableByOtherUsers) {
  fs::permissions(ring_.get_store_path(), fs::perms::all);
  EXPECT_THAT([&] { member_.refresh_cache(); },
              throws_with_message<ConfigError>("other users can write to it"));
}

TEST_F(LocalStoreTest, PushesContinueAfterDirectoryIsMoved) {
  // At a lease of 60 s, heartbeats alone would make each handover below take 10 s.
  Node first_node(make_options());
  first_node.start();
  fs::rename(ring_.get_store_path(), temp_directory_ / "old");
  const LocalTime deadline = LocalClock::now() + 45s;
  for (int iteration = 0; iteration < 10; ++iteration) {
    Node(make_options()).start();
    ASSERT_LT(LocalClock::now(), deadline);
  }
  EXPECT_EQ(first_node.stats().leases_lost, 0U);
}

TEST_F(LocalStoreTest, SuspendedWriterDoesNotBlockOtherWriters) {
  member_.join_ring({1});
  // Each write by `member_` changes the other node's ranges, so that node is nearly always writing
  // when it is suspended.
  Process other_node({{hashring_command, "run", "--store", ring_.get_url(), "--keys", "0..9",
                       "--lock-folder", temp_directory_ / "locks"}});
  const auto count_members = [&] {
    member_.refresh_cache();
    return member_.cache.get_members().size();
  };
  ASSERT_TRUE(wait_until(count_members, 2U));
  for (Point iteration = 1; iteration <= 1000; ++iteration) {
    other_node.send_signal(iteration % 3 == 0 ? SIGSTOP : SIGCONT);
    ASSERT_EQ(member_.set_points({iteration * 2'654'435'761U}).status, CommitResult::Status::ok);
  }
}

TEST_F(LocalStoreTest, AllConcurrentlyStartedNodesJoin) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  constexpr std::size_t node_count = 20;
#else
  constexpr std::size_t node_count = 140;
#endif
  std::deque<Process> nodes;
  while (nodes.size() < node_count) {
    nodes.emplace_back(
        ProcessOptions{{hashring_command, "run", "--store", ring_.get_url(), "--keys", "0..9",
                        "--lease", "10s", "--lock-folder", temp_directory_ / "locks"}});
  }
  for (const Process& node : nodes) {
    ASSERT_TRUE(
        wait_until([&] { return node.read_stderr(); }, testing::HasSubstr("joined the ring")));
  }
  for (Process& node : nodes) {
    EXPECT_TRUE(node.is_running()) << node.read_stderr();
  }
}

TEST(Fuzz, DecodesOrRejectsMutatedLocalStateFiles) {
  const LocalRingDirectory ring;
  ScriptedMember(open_store(ring.get_url())).join_ring({1}, {{{0, 9}}});
  const auto replay_file = [](std::string_view text) {
    local::Checkpoint checkpoint = local::consume_checkpoint(text);
    while (!text.empty()) {
      if (const auto logged = local::decode_transaction(consume_until(text, '\n'))) {
        checkpoint.state.apply_transaction(logged->transaction, logged->server);
      }
    }
    return local::encode_checkpoint(checkpoint);
  };
  const std::string content = read_file(ring.get_state_path());
  const std::string checkpoint = replay_file(content);
  EXPECT_EQ(replay_file(checkpoint), checkpoint);
  fuzz_decoder({content, checkpoint}, replay_file);
}

}  // namespace
}  // namespace hashring::test
