#include "host/key_source_poller.h"

#include <fmt/format.h>

#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "util/exceptions.h"

namespace hashring {

KeySourcePoller::KeySourcePoller(std::shared_ptr<KeySource> source, Node& node, Logger log,
                                 TableCallback on_table_changed)
    : source_(std::move(source)),
      node_(node),
      log_(std::move(log)),
      on_table_changed_(std::move(on_table_changed)) {}

void KeySourcePoller::read_initial_list(const std::stop_token& stop) {
  apply_key_list(source_->read(stop));
}

void KeySourcePoller::poll_for_changes(const std::stop_token& stop) {
  // Prevents a busy loop if the source's `wait` throws on every call.
  constexpr std::chrono::milliseconds retry_delay(50);
  std::string last_error;
  while (!stop.stop_requested()) {
    try {
      if (!source_->wait(stop) || stop.stop_requested()) {
        return;
      }
      KeyList list = source_->read(stop);
      if (!stop.stop_requested()) {
        apply_key_list(std::move(list));
        if (!std::exchange(last_error, {}).empty()) {
          log_.info("the key source is readable again");
        }
      }
    } catch (...) {
      if (const std::string error = get_exception_message();
          error != last_error && !stop.stop_requested()) {
        log_.warning(fmt::format("{}; keeping the last list ({} keys)", error, table_->size()));
        last_error = error;
      }
      std::this_thread::sleep_for(retry_delay);
    }
  }
}

void KeySourcePoller::apply_key_list(KeyList list) {
  const bool is_empty = list.size() == 0;
  if (is_empty && !last_list_was_empty_) {
    log_.warning("the key list is empty, so no work will run");
  }
  last_list_was_empty_ = is_empty;

  // `std::exchange` frees the list as soon as the table is built, which lowers peak memory.
  auto new_table = std::make_shared<const KeyTable>(std::exchange(list, {}), node_.hasher());
  if (*new_table == *table_) {
    return;
  }
  log_.info(fmt::format("the key list has {} {}", new_table->size(),
                        new_table->size() == 1 ? "key" : "keys"));
  const std::vector<KeyIndex> new_indices = table_->map_indices_to(*new_table);
  on_table_changed_(new_table, new_indices);
  table_ = std::move(new_table);
  node_.set_workload(table_->make_workload());
  trim_heap();
}

}  // namespace hashring
