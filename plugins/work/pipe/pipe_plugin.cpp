#include <hashring/module.h>
#include <hashring/work_plugin.h>

#include <optional>

#include "common/supervisor_client.h"
#include "worker.h"

namespace hashring {
namespace {

/// Runs one worker process for all keys. The plugin stores no keys: after the worker fails, the
/// host calls `on_acquired` again for each key that it still owns.
class PipePlugin final : public WorkPlugin {
 public:
  explicit PipePlugin(ModuleContext context) : context_(std::move(context)) {}

  void open(WorkHost& host) override {
    host_ = &host;
    supervisor_.emplace(host, context_);
  }

  void on_acquired(const Job& job) override {
    if (!worker_) {
      worker_.emplace(*supervisor_, [this](const std::string& exit_reason) {
        host_->fail_all("the worker failed: " + exit_reason, [this] { worker_.reset(); });
      });
    }
    worker_->send_acquired_event(job);
  }

  void on_released(const Job& job, Release release) override {
    worker_->send_released_event(job, std::move(release));
  }

  void on_lost(const Job& /*job*/, Release /*release*/) override { worker_->kill_process(); }

  void flush(bool /*has_more*/) override {
    if (worker_) {
      worker_->flush();
    }
  }

  void close() override {
    if (worker_) {
      worker_->stop_process();
      worker_.reset();
    }
    supervisor_->close();
  }

 private:
  const ModuleContext context_;
  WorkHost* host_ = nullptr;
  std::optional<SupervisorClient> supervisor_;
  std::optional<Worker> worker_;
};

}  // namespace
}  // namespace hashring

HASHRING_MODULE(hashring::WorkPlugin, hashring::PipePlugin,
                "runs the command once, and writes events to its standard input")
