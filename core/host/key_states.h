#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "host/key_table.h"

namespace hashring {

/// A key in `ready` or a later state is *admitted*: it counts toward `max_keys`.
enum class KeyState : std::uint8_t {
  unowned,      ///< The key is outside this node's claims.
  waiting,      ///< The key is owned, and waits for capacity under `max_keys`.
  ready,        ///< The key starts in one of the next batches.
  running,      ///< The plugin's `on_acquired` has returned.
  backing_off,  ///< The key has failed, and waits for its retry time.
  stopping,     ///< The plugin has not yet destroyed the key's `Release`.
};

/// The state of each key of a `KeyTable`, and the number of keys in each state.
class KeyStates {
 public:
  explicit KeyStates(KeyIndex size = 0) : states_(size, KeyState::unowned) {
    counts_[std::to_underlying(KeyState::unowned)] = size;
  }

  KeyState operator[](KeyIndex index) const { return states_[index]; }
  KeyIndex count(KeyState state) const { return counts_[std::to_underlying(state)]; }

  void set_state(KeyIndex index, KeyState state) {
    if (count(state) == 0) {
      cursors_[std::to_underlying(state)] = index;
    }
    --counts_[std::to_underlying(states_[index])];
    ++counts_[std::to_underlying(state)];
    states_[index] = state;
  }

  /// Returns the first key in `state` at or after `start_index`, or `no_key`.
  KeyIndex find_first(KeyState state, KeyIndex start_index) const {
    if (start_index >= states_.size()) {
      return no_key;
    }
    const auto* match = static_cast<const KeyState*>(std::memchr(
        &states_[start_index], std::to_underlying(state), states_.size() - start_index));
    return match == nullptr ? no_key : static_cast<KeyIndex>(match - states_.data());
  }

  /// Returns a key in `state`; at least one must exist. The search is round-robin, so that no key
  /// starves.
  KeyIndex select_next(KeyState state) {
    KeyIndex& cursor = cursors_[std::to_underlying(state)];
    cursor = find_first(state, cursor);
    if (cursor == no_key) {
      cursor = find_first(state, 0);
    }
    return cursor;
  }

 private:
  static constexpr std::size_t state_count = static_cast<std::size_t>(KeyState::stopping) + 1;

  std::vector<KeyState> states_;
  std::array<KeyIndex, state_count> counts_{};
  /// For each state, the index at which `select_next` resumes its search.
  std::array<KeyIndex, state_count> cursors_{};
};

}  // namespace hashring
