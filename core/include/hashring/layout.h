#pragma once

#include <hashring/export.h>
#include <hashring/ring.h>
#include <hashring/types.h>

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace hashring {

/// The name of a node, or empty. It is a self-contained value that does not allocate.
class HASHRING_EXPORT NodeName {
 public:
  NodeName() = default;
  /// `id` is `host:pid` for a legacy node, or the member id `host:pid:<8 hex>`. A host name longer
  /// than Linux's maximum of 64 bytes may be truncated.
  explicit NodeName(std::string_view id);

  explicit operator bool() const { return size_ != 0; }
  std::string_view id() const { return {text_.data(), size_}; }
  /// Returns `host:pid`.
  std::string_view process() const { return {text_.data(), process_size_}; }
  std::string_view host() const { return process().substr(0, process().find(':')); }
  std::string_view pid() const { return process().substr(process().find(':') + 1); }
  bool operator==(const NodeName& other) const { return id() == other.id(); }

 private:
  std::uint8_t size_ = 0;
  std::uint8_t process_size_ = 0;
  std::array<char, 94> text_{};
};

/// The properties that a node publishes to the other nodes.
struct Peer {
  NodeName name;
  /// 0 for a node that is drained or stopping. A legacy node has 1 for each 16 replicas.
  double weight = 1;
  /// Its `max_keys`, or 0 for no maximum.
  std::uint64_t limit = 0;
  /// The value that its policy publishes. See `WeightingPolicy::get_metadata`.
  std::uint64_t metadata = 0;
  /// Whether it is a redis-hashring node, which never moves its points and makes no claims.
  bool legacy = false;
};

/// The nodes and their replicas. `Replica::node` is an index into `peers`, which lists the members
/// sorted by id, and then the legacy nodes sorted by name.
struct Layout {
  std::vector<Peer> peers;
  Ring ring;

  NodeName owner(Point point) const {
    return ring.empty() ? NodeName() : peers[ring.owner(point)].name;
  }
};

}  // namespace hashring
