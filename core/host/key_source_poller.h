#pragma once

#include <hashring/key_source.h>
#include <hashring/log.h>
#include <hashring/node.h>

#include <functional>
#include <memory>
#include <span>
#include <stop_token>

#include "host/key_table.h"

namespace hashring {

/// Reads a key source, and publishes each changed list: as a `KeyTable` to a callback, and as a
/// workload to the node's weighting policy. Calls must not overlap.
class KeySourcePoller {
 public:
  /// `new_indices` is the result of the previous table's `map_indices_to(*new_table)`. The callback
  /// must block until the previous table is no longer in use, so that the poller frees it.
  using TableCallback = std::function<void(const std::shared_ptr<const KeyTable>& new_table,
                                           std::span<const KeyIndex> new_indices)>;

  KeySourcePoller(std::shared_ptr<KeySource> source, Node& node, Logger log,
                  TableCallback on_table_changed);

  /// Reads and publishes the first list. Propagates the source's exceptions.
  void read_initial_list(const std::stop_token& stop);

  /// Publishes changes until `stop` is requested, or the source reports that its list is final. If
  /// the source throws, logs a warning and keeps the last list.
  void poll_for_changes(const std::stop_token& stop);

 private:
  void apply_key_list(KeyList list);

  const std::shared_ptr<KeySource> source_;
  Node& node_;
  const Logger log_;
  const TableCallback on_table_changed_;

  std::shared_ptr<const KeyTable> table_ = std::make_shared<KeyTable>();
  bool last_list_was_empty_ = false;
};

}  // namespace hashring
