#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "node/node_impl.h"
#include "ring/ranges.h"

namespace hashring {
namespace {

/// The number of keys per call of the hasher. Their views and points fit in the L1 cache.
constexpr std::size_t chunk_size = 256;

/// Implements the batch overloads of `Node::contains`. `get_keys(offset, count)` returns `count`
/// keys as string views, starting at index `offset`.
template <typename GetKeys>
void look_up_batch(const Hasher& hasher, const SnapshotPublisher& publisher, std::size_t key_count,
                   std::span<bool> owned, GetKeys get_keys) {
  if (owned.size() != key_count) {
    throw UsageError(
        fmt::format("contains() needs one element of `owned` per key: got {} keys and {} elements",
                    key_count, owned.size()));
  }
  const Snapshot& snapshot = publisher.get_cached();
  std::array<Point, chunk_size> points;
  for (std::size_t offset = 0; offset < key_count; offset += chunk_size) {
    const std::size_t count = std::min(chunk_size, key_count - offset);
    hasher.ring_points(get_keys(offset, count), std::span(points).first(count));
    snapshot.ownership->contains(std::span(points).first(count), owned.subspan(offset, count));
  }
  // The deadline is checked last, because it may pass during a large batch.
  if (snapshot.deadline.has_passed()) {
    std::ranges::fill(owned, false);
  }
}

}  // namespace

bool Node::contains(std::string_view key) const noexcept {
  const Point point = impl_->get_hasher().ring_point(key);
  const Snapshot& snapshot = impl_->get_snapshot();
  return snapshot.ownership->contains(point) && !snapshot.deadline.has_passed();
}

void Node::contains(std::span<const std::string_view> keys, std::span<bool> owned) const {
  look_up_batch(hasher(), impl_->get_holds().get_snapshot_publisher(), keys.size(), owned,
                [&](std::size_t offset, std::size_t count) { return keys.subspan(offset, count); });
}

void Node::contains(std::span<const std::string> keys, std::span<bool> owned) const {
  std::array<std::string_view, chunk_size> key_views;
  look_up_batch(hasher(), impl_->get_holds().get_snapshot_publisher(), keys.size(), owned,
                [&](std::size_t offset, std::size_t count) {
                  std::ranges::copy(keys.subspan(offset, count), key_views.begin());
                  return std::span(key_views).first(count);
                });
}

void Node::contains(std::span<const std::int64_t> keys, std::span<bool> owned) const {
  std::array<DecimalKey, chunk_size> decimal_keys;
  std::array<std::string_view, chunk_size> key_views;
  look_up_batch(hasher(), impl_->get_holds().get_snapshot_publisher(), keys.size(), owned,
                [&](std::size_t offset, std::size_t count) {
                  for (std::size_t i = 0; i < count; ++i) {
                    key_views[i] = std::construct_at(&decimal_keys[i], keys[offset + i])->text();
                  }
                  return std::span(key_views).first(count);
                });
}

Hold Node::hold(std::string_view key) const {
  return impl_->get_holds().acquire_hold(impl_->get_hasher().ring_point(key));
}

NodeName Node::owner(std::string_view key) const noexcept {
  const Point point = impl_->get_hasher().ring_point(key);
  const Snapshot& snapshot = impl_->get_snapshot();
  return snapshot.deadline.has_passed() ? NodeName() : snapshot.layout->owner(point);
}

std::vector<Range> Node::ranges() const {
  const Snapshot& snapshot = impl_->get_snapshot();
  return snapshot.deadline.has_passed() ? std::vector<Range>()
                                        : get_covered_ranges(snapshot.ownership->get_claims());
}

std::size_t Node::node_count() const noexcept {
  const Snapshot& snapshot = impl_->get_snapshot();
  return snapshot.deadline.has_passed() ? 0 : snapshot.layout->peers.size();
}

const Hasher& Node::hasher() const noexcept { return impl_->get_hasher(); }

}  // namespace hashring
