#pragma once

#include <hashring/ring_view.h>

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace hashring::command {

/// Writes a weight request to the store, and writes it again if a data loss drops it.
class TrackedWeightRequest {
 public:
  /// Returns a message that describes what is pending, or nothing once the request is complete. It
  /// is not called while the store recovers.
  using DescribePending = std::function<std::optional<std::string>(const RingState&)>;
  using ProgressHandler = std::function<void(const std::string& message)>;

  /// Calls `RingView::request_weight`, and throws what it throws. `view` must outlive this object.
  TrackedWeightRequest(RingView& view, std::string_view node, double weight, std::stop_token stop);

  /// Returns the members that the constructor's `node` selected.
  const std::vector<NodeName>& get_members() const { return members_; }

  /// Polls the ring until `describe_pending` returns nothing, and returns the last state. Calls
  /// `on_progress` whenever the message changes. Throws `Error` if a stop is requested.
  RingState wait_for_completion(const DescribePending& describe_pending,
                                const ProgressHandler& on_progress);

 private:
  /// Repeats the request for each live member for which `state` lacks it. Returns whether there was
  /// such a member.
  bool repeat_lost_requests(const RingState& state);

  RingView& view_;
  double weight_;
  std::stop_token stop_;
  /// The ring before the request was written.
  RingState initial_state_;
  std::vector<NodeName> members_;
};

/// Throws `Error` unless `member` is live in `state`, because a member that lost its lease may
/// never have read the request. `action` completes the message "... before it had <action>".
void require_live_member(const RingState& state, const NodeName& member, std::string_view action);

}  // namespace hashring::command
