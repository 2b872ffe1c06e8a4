#pragma once

#include <hashring/errors.h>
#include <hashring/module.h>

#include <string>

namespace hashring {

/// Throws `ConfigError` if `ring` is empty or too long for a store.
inline void validate_ring_name(const std::string& ring) {
  constexpr std::size_t max_size = 1024;
  if (ring.empty() || ring.size() > max_size) {
    throw ConfigError("the ring's name must have from 1 to " + std::to_string(max_size) +
                      " bytes, not " + std::to_string(ring.size()));
  }
}

/// Builds the context of any module that a `Node`, `Host` or `RingView` loads. `options` is a
/// `NodeOptions` or a `ViewOptions`, and `settings` are the module's own.
template <typename Options>
ModuleContext make_module_context(const Options& options, const Settings& settings,
                                  Duration request_timeout, const Logger& log) {
  return {.settings = settings,
          .ring = options.ring,
          .store = options.store.spec,
          .store_settings = options.store_settings,
          .attempt = request_timeout,
          .log = log};
}

}  // namespace hashring
