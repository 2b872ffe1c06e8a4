#pragma once

#include <hashring/export.h>
#include <filesystem>

namespace hashring {

/// Returns the number of CPUs available to this process: the minimum of its affinity mask and its
/// cgroup quotas, so possibly a fraction. Suitable for `NodeOptions::weight`. `root` is the
/// directory that contains proc/ and sys/.
HASHRING_EXPORT double usable_cpus(const std::filesystem::path& root = "/");

}  // namespace hashring
