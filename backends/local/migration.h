#pragma once

#include <hashring/store.h>

#include <string_view>

namespace hashring::local {

/// Returns the revision floor (the lower bound of new revisions) in `content`, a format 1 file.
/// Throws `MigrationPending` if `is_from_current_boot` is true and a member's lease has not
/// expired.
Revision parse_format_1_revision_floor(std::string_view content, bool is_from_current_boot);

}  // namespace hashring::local
