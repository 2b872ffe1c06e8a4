#include "host/work_queue.h"

#include <utility>

namespace hashring {

Release::~Release() {
  if (queue_ != nullptr) {
    queue_->complete_release(slot_);
  }
}

void WorkQueue::post(Task task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  notify_item_added();
}

void WorkQueue::complete_release(std::uint32_t slot) {
  const std::lock_guard lock(mutex_);
  completed_slots_.push_back(slot);
  notify_item_added();
}

// The caller holds `mutex_` during the notification, because the host, and this queue with it, may
// be destroyed as soon as the last release completes.
void WorkQueue::notify_item_added() {
  if (empty()) {
    has_items_ = true;
    item_added_.notify_one();
  }
}

void WorkQueue::wait_for_items(std::optional<LocalTime> deadline) {
  std::unique_lock lock(mutex_);
  const auto has_items = [this] { return !empty(); };
  if (deadline) {
    item_added_.wait_for(lock, *deadline - LocalClock::now(), has_items);
  } else {
    item_added_.wait(lock, has_items);
  }
}

std::vector<WorkQueue::Task> WorkQueue::take_tasks() {
  const std::lock_guard lock(mutex_);
  has_items_ = !completed_slots_.empty();
  return std::exchange(tasks_, {});
}

std::vector<std::uint32_t> WorkQueue::take_completed_slots() {
  const std::lock_guard lock(mutex_);
  has_items_ = !tasks_.empty();
  return std::exchange(completed_slots_, {});
}

}  // namespace hashring
