#include "util/executor.h"

namespace hashring {

Logger make_async_logger(std::shared_ptr<Executor> executor, const LogHandler& handler) {
  // Further records are dropped, so that a blocked handler cannot exhaust memory.
  constexpr std::size_t max_queued_records = 10'000;
  if (!handler) {
    return {};
  }
  return Logger([executor = std::move(executor),
                 logger = std::make_shared<Logger>(handler)](const LogRecord& record) {
    if (executor->get_queue_size() < max_queued_records) {
      executor->post([logger, record] { logger->write(record); });
    }
  });
}

void Executor::close() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  task_posted_.notify_one();
  if (thread_.joinable()) {
    thread_.join();
  }
}

void Executor::post(std::function<void()> task) {
  {
    const std::scoped_lock lock(mutex_);
    if (closing_) {
      return;
    }
    tasks_.push_back(std::move(task));
  }
  task_posted_.notify_one();
}

std::size_t Executor::get_queue_size() const {
  const std::scoped_lock lock(mutex_);
  return tasks_.size();
}

void Executor::flush() {
  std::unique_lock lock(mutex_);
  became_idle_.wait(lock, [&] { return tasks_.empty() && !task_running_; });
}

void Executor::run_tasks() {
  std::unique_lock lock(mutex_);
  while (true) {
    task_posted_.wait(lock, [&] { return closing_ || !tasks_.empty(); });
    if (tasks_.empty()) {
      return;
    }
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    task_running_ = true;
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    task_running_ = false;
    if (tasks_.empty()) {
      became_idle_.notify_all();
    }
  }
}

}  // namespace hashring
