#pragma once

#include <hashring/log.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "util/thread.h"

namespace hashring {

/// Runs tasks in order on a dedicated thread. The constructor starts the thread, so that `post`
/// cannot fail for lack of one.
class Executor {
 public:
  explicit Executor(const char* thread_name)
      : thread_(start_thread(thread_name, [this] { run_tasks(); })) {}
  ~Executor() { close(); }
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  /// `task` must not throw.
  void post(std::function<void()> task);
  std::size_t get_queue_size() const;
  /// Blocks until no task is queued or running.
  void flush();
  /// Runs the queued tasks, and discards any that are posted later.
  void close();
  bool is_executor_thread() const { return thread_.get_id() == std::this_thread::get_id(); }

 private:
  void run_tasks();

  mutable std::mutex mutex_;
  std::condition_variable task_posted_;
  std::condition_variable became_idle_;
  std::deque<std::function<void()>> tasks_;
  bool task_running_ = false;
  bool closing_ = false;
  std::jthread thread_;
};

/// Returns a logger that calls `handler` on `executor`, and so never blocks on it.
Logger make_async_logger(std::shared_ptr<Executor> executor, const LogHandler& handler);

}  // namespace hashring
