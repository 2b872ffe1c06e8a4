#pragma once

#include <hashring/types.h>
#include <hashring/work_plugin.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

namespace hashring {

/// The input queue of the work thread. It has two kinds of items: tasks, and the slots of completed
/// releases. Thread-safe.
class WorkQueue {
 public:
  using Task = std::function<void()>;

  void post(Task task);
  /// Returns a `Release` whose destructor calls `complete_release(slot)`.
  Release make_release(std::uint32_t slot) { return {this, slot}; }
  void complete_release(std::uint32_t slot);

  /// Takes no lock, because the dispatcher calls it before it starts each key.
  bool empty() const { return !has_items_.load(std::memory_order_acquire); }
  /// Blocks until the queue is not empty, or until `deadline` if there is one.
  void wait_for_items(std::optional<LocalTime> deadline);
  std::vector<Task> take_tasks();
  std::vector<std::uint32_t> take_completed_slots();

 private:
  void notify_item_added();

  std::mutex mutex_;
  std::condition_variable item_added_;
  std::vector<Task> tasks_;
  std::vector<std::uint32_t> completed_slots_;
  std::atomic<bool> has_items_ = false;
};

}  // namespace hashring
