#pragma once

#include <hashring/layout.h>

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "protocol/records.h"

namespace hashring {

using MemberMap = std::map<MemberId, MemberRecord>;

/// Builds each `Layout` incrementally, from the previous one and the changes marked since.
class LayoutBuilder {
 public:
  /// Records that a member was added or removed, or that a field of its `Peer` changed.
  void mark_peers_changed() { is_stale_ = true; }
  void mark_points_changed(const MemberId& id);
  /// Replaces the legacy replicas. Returns whether the unexpired ones changed.
  bool set_legacy_replicas(std::span<const LegacyReplica> replicas);
  bool has_legacy_nodes() const { return !legacy_points_.empty(); }

  /// Returns the layout of `members` and the legacy nodes. If no change was marked, it is the same
  /// object as in the previous call.
  const std::shared_ptr<const Layout>& build_layout(const MemberMap& members);

 private:
  /// The points of each legacy node's unexpired replicas, by `host:pid`.
  std::map<std::string, std::vector<Point>> legacy_points_;
  std::shared_ptr<const Layout> layout_ = std::make_shared<Layout>();
  bool is_stale_ = false;
  /// Members whose replicas in `layout_` are out of date.
  std::set<MemberId> moved_members_;
};

}  // namespace hashring
