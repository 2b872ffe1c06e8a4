#include <hashring/cpus.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <string>

#include "util/text.h"

namespace hashring {
namespace {

constexpr double no_quota = std::numeric_limits<double>::infinity();

double count_affinity_cpus() {
  // The kernel rejects a mask that is smaller than its own, which has at most 8,192 bits.
  std::array<cpu_set_t, 8> mask{};
  return ::sched_getaffinity(0, sizeof mask, mask.data()) == 0
             ? CPU_COUNT_S(sizeof mask, mask.data())
             : 1;
}

/// Returns the CPU quota of the cgroup at `cgroup_path`, in cores. Returns `no_quota` if the quota
/// is missing, `max` (cgroup v2) or -1 (v1).
double read_cpu_quota(const std::filesystem::path& cgroup_path) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(cgroup_path / "cpu.max") >> quota >> period)) {
    std::ifstream(cgroup_path / "cpu.cfs_quota_us") >> quota;
    std::ifstream(cgroup_path / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : no_quota;
}

}  // namespace

double usable_cpus(const std::filesystem::path& root) {
  double cpu_count = count_affinity_cpus();
  std::ifstream cgroup_file(root / "proc/self/cgroup");
  // Each line is `<hierarchy id>:<controllers>:<path>`. Cgroup v2 lists no controllers.
  for (std::string line; std::getline(cgroup_file, line);) {
    std::string_view path = line;
    consume_until(path, ':');
    const std::string controllers(consume_until(path, ':'));
    if (!controllers.empty() && !("," + controllers + ",").contains(",cpu,")) {
      continue;
    }
    // The quota of every ancestor applies. In a container, the root of the mount is the process's
    // own cgroup.
    std::filesystem::path cgroup_path = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    cpu_count = std::min(cpu_count, read_cpu_quota(cgroup_path));
    for (const auto& component : std::filesystem::path(path).relative_path()) {
      cgroup_path /= component;
      cpu_count = std::min(cpu_count, read_cpu_quota(cgroup_path));
    }
  }
  return cpu_count;
}

}  // namespace hashring
