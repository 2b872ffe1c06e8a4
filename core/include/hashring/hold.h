#pragma once

#include <hashring/export.h>
#include <hashring/types.h>

#include <stop_token>
#include <utility>

namespace hashring {

struct HoldSlot;

/// Keeps a key on this node: a handover of the key waits until the hold is destroyed. A hold may be
/// moved between threads, and may outlive its node.
class [[nodiscard]] HASHRING_EXPORT Hold {
 public:
  Hold() = default;
  Hold(Hold&& other) noexcept
      : slot_(std::exchange(other.slot_, nullptr)), token_(std::exchange(other.token_, 0)) {}
  Hold& operator=(Hold other) noexcept {
    std::swap(slot_, other.slot_);
    std::swap(token_, other.token_);
    return *this;
  }
  Hold(const Hold&) = delete;
  ~Hold() {
    if (slot_ != nullptr) {
      release_slot();
    }
  }

  /// Returns whether the node owned the key when the hold was requested.
  explicit operator bool() const { return slot_ != nullptr; }

  /// Returns whether this node is still the key's only owner. It stays true while the key is
  /// revoked for a handover, and becomes permanently false when the lease expires.
  bool valid() const;

  /// Returns the fencing token of the ownership, or 0 for an empty hold.
  Token token() const { return token_; }

  /// Returns a token that is signalled when the key is revoked or lost, and at once for an empty
  /// hold. A `std::stop_callback` on it must not block, because that delays the tokens of other
  /// holds.
  std::stop_token stop_token() const;

 private:
  friend class HoldRegistry;
  Hold(HoldSlot* slot, Token token) : slot_(slot), token_(token) {}
  void release_slot() noexcept;

  HoldSlot* slot_ = nullptr;
  Token token_ = 0;
};

}  // namespace hashring
