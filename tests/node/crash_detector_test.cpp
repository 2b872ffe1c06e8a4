#include "node/crash_detector.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <optional>

#include "test_support/temp_directory.h"

namespace hashring::test {
namespace {

using testing::ElementsAre;

class CrashDetectorTest : public testing::Test {
 protected:
  std::vector<MemberId> detect_crashes() { return observer_.detect_crashes(neighbours_); }

  /// Returns an empty path if the file does not exist.
  std::filesystem::path find_subject_lock_file() const {
    for (const auto& file : std::filesystem::directory_iterator(directory_.get_path())) {
      if (neighbours_.front().lock_id.contains(file.path().filename().string())) {
        return file;
      }
    }
    return {};
  }

  TempDirectory directory_;
  CrashDetector observer_{directory_.get_path(), "ring"};
  std::optional<CrashDetector> subject_{std::in_place, directory_.get_path(), "ring"};
  std::vector<Neighbour> neighbours_{{"subject", subject_->get_lock_id()}};
};

TEST_F(CrashDetectorTest, DetectsCrashOnlyAfterLastLockDescriptorCloses) {
  EXPECT_THAT(detect_crashes(), ElementsAre());
  FileDescriptor duplicate_descriptor(::dup(subject_->get_lock_descriptor()));
  subject_.reset();
  EXPECT_THAT(detect_crashes(), ElementsAre());
  duplicate_descriptor = {};
  EXPECT_THAT(detect_crashes(), ElementsAre("subject"));
}

TEST_F(CrashDetectorTest, MissingOrReplacedLockFileIsNotCrash) {
  const std::filesystem::path file = find_subject_lock_file();
  std::filesystem::remove(file);
  EXPECT_THAT(detect_crashes(), ElementsAre());
  ASSERT_EQ(::mkfifo(file.c_str(), 0600), 0);
  EXPECT_THAT(detect_crashes(), ElementsAre());
}

TEST_F(CrashDetectorTest, NodeWithOtherLockDirectoryIsNotNeighbour) {
  const TempDirectory other_directory;
  EXPECT_TRUE(observer_.is_neighbour(subject_->get_lock_id()));
  EXPECT_FALSE(
      observer_.is_neighbour(CrashDetector(other_directory.get_path(), "ring").get_lock_id()));
  EXPECT_FALSE(observer_.is_neighbour(""));
}

TEST_F(CrashDetectorTest, RemovesOnlyUnlockedFilesOfFormerMembersOfSameRing) {
  observer_.remove_stale_lock_files({});
  EXPECT_NE(find_subject_lock_file(), "");
  subject_.reset();
  observer_.remove_stale_lock_files(neighbours_);
  CrashDetector(directory_.get_path(), "other").remove_stale_lock_files({});
  EXPECT_NE(find_subject_lock_file(), "");
  observer_.remove_stale_lock_files({});
  EXPECT_EQ(find_subject_lock_file(), "");
}

}  // namespace
}  // namespace hashring::test
