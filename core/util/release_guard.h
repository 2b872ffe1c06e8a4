#pragma once

#include <memory>

namespace hashring {

/// Keeps a release pending. The release completes when the last copy of the guard is destroyed,
/// which may happen on any thread. The creator chooses what completion does, through the pointee's
/// destructor or a deleter.
using ReleaseGuard = std::shared_ptr<const void>;

}  // namespace hashring
