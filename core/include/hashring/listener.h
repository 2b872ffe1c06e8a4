#pragma once

#include <hashring/types.h>

#include <span>

namespace hashring {

/// Receives ownership changes. Calls are serialized, and never run on the heartbeat thread. For
/// each point, `on_acquired` alternates with `on_released` or `on_lost`. `claims` is sorted.
///
/// A callback may call any method of its node except `start`, `join`, `stop` and the destructor. An
/// exception that it throws is logged.
class OwnershipListener {
 public:
  virtual ~OwnershipListener() = default;
  virtual void on_acquired(std::span<const Claim> claims) = 0;
  /// The next owner of `claims` starts only after this returns. To finish asynchronously, see
  /// `Node::linger`.
  virtual void on_released(std::span<const Claim> claims) = 0;
  /// The lease expired, and another node may start soon. Stop work on `claims` immediately.
  virtual void on_lost(std::span<const Claim> claims) = 0;
};

}  // namespace hashring
