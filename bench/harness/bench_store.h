#pragma once

#include <hashring/node.h>

#include <optional>
#include <string>
#include <vector>

#include "harness/bench_options.h"
#include "test_support/redis_server.h"
#include "test_support/temp_directory.h"

namespace hashring::bench {

/// Returns the scheme of `store_option`. Reports show only this, because a URL may contain a
/// password.
inline std::string get_store_display_name(const std::string& store_option) {
  return store_option.substr(0, store_option.find(':'));
}

/// A store with a newly initialized ring, for one measurement.
class BenchStore {
 public:
  /// `store_option` is "redis" for a new server on loopback, or "local" for a new directory; the
  /// destructor removes either. Any other value is passed to the nodes unchanged.
  explicit BenchStore(const std::string& store_option);

  const std::string& get_url() const { return url_; }
  /// The name is random, so that it differs from those of other rings in the same store.
  const std::string& get_ring_name() const { return ring_name_; }
  /// Requires that `store_option` was "redis".
  test::RedisServer& get_redis_server() { return redis_server_.value(); }

  /// Returns the options for a node of this ring that uses the modules named in `options`.
  NodeOptions make_node_options(const BenchOptions& options) const;
  /// Returns the same options as `make_node_options`, as flags of `hashring run`.
  std::vector<std::string> make_run_flags(const BenchOptions& options) const;

 private:
  test::TempDirectory directory_;
  std::optional<test::RedisServer> redis_server_;
  std::string url_;
  std::string ring_name_;
};

}  // namespace hashring::bench
