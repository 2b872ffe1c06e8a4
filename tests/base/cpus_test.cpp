// Tests `usable_cpus`, which provides the value of `--weight cpu`.

#include <gtest/gtest.h>
#include <hashring/cpus.h>
#include <sched.h>

#include <map>
#include <thread>

#include "test_support/temp_directory.h"

namespace hashring::test {
namespace {

/// Returns `usable_cpus` for a root directory that contains only `files`, a map of path to content.
double count_usable_cpus(const std::map<std::string, std::string>& files) {
  const TempDirectory root;
  for (const auto& [path, content] : files) {
    std::filesystem::create_directories((root.get_path() / path).parent_path());
    root.write_file(path, content);
  }
  return usable_cpus(root.get_path());
}

TEST(UsableCpusTest, ReturnsMinimumQuotaInCgroupHierarchy) {
  EXPECT_EQ(count_usable_cpus({{"proc/self/cgroup", "0::/a/b/c\n"},
                               {"sys/fs/cgroup/a/cpu.max", "50000 100000\n"},
                               {"sys/fs/cgroup/a/b/cpu.max", "75000 100000\n"},
                               {"sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n"}}),
            0.5);
  EXPECT_EQ(
      count_usable_cpus({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/unmounted\n"},
                         {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "25000\n"},
                         {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
      0.25);
}

TEST(UsableCpusTest, IsLimitedByCpuAffinity) {
  // A separate thread leaves the affinity of the main thread unchanged.
  std::jthread([] {
    cpu_set_t single_cpu{};
    CPU_SET(static_cast<std::size_t>(::sched_getcpu()), &single_cpu);
    ASSERT_EQ(::sched_setaffinity(0, sizeof single_cpu, &single_cpu), 0);
    EXPECT_EQ(count_usable_cpus({}), 1);
    EXPECT_EQ(
        count_usable_cpus({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "8000 1000"}}),
        1);
  });
}

}  // namespace
}  // namespace hashring::test
