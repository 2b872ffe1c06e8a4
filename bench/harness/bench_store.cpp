#include "harness/bench_store.h"

#include <fmt/format.h>
#include <hashring/ring_view.h>

#include <random>

namespace hashring::bench {

BenchStore::BenchStore(const std::string& store_option)
    : url_(store_option), ring_name_(fmt::format("bench-{:08x}", std::random_device()())) {
  if (store_option == "redis") {
    url_ = redis_server_.emplace().get_url();
  } else if (store_option == "local") {
    url_ = "local:" + directory_ / "store";
  }
  RingView({.store = url_, .ring = ring_name_}).initialize_ring();
}

NodeOptions BenchStore::make_node_options(const BenchOptions& options) const {
  return {.store = url_,
          .ring = ring_name_,
          .hasher = options.hasher,
          .weighting = options.weighting,
          .lock_folder = directory_ / "locks"};
}

std::vector<std::string> BenchStore::make_run_flags(const BenchOptions& options) const {
  return {"--store=" + url_, "--ring=" + ring_name_, "--hasher=" + options.hasher,
          "--weighting=" + options.weighting, "--lock-folder=" + directory_ / "locks"};
}

}  // namespace hashring::bench
