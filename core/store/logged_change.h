#pragma once

#include <hashring/store.h>

namespace hashring {

/// Returns the log entry for `write`, committed at `revision`.
inline Change make_logged_change(const Write& write, Revision revision) {
  if (!write.value) {
    return {Change::Kind::erase, write.key, write.patch, revision};
  }
  if (write.patch.empty()) {
    return {Change::Kind::put, write.key, *write.value, revision};
  }
  return {Change::Kind::patch, write.key, write.patch, revision};
}

}  // namespace hashring
