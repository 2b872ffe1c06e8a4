#include <hashring/module.h>
#include <hashring/work_plugin.h>

#include <cstdio>
#include <stdexcept>
#include <thread>

namespace {

/// A work plugin that prints each event and fails to stop its keys. Its argument selects the fault:
///
/// - `keep-release` never destroys the `Release`.
/// - `block-in-release` and `block-in-acquire` block in that callback.
/// - `throw-in-release` throws from `on_released`.
class FaultyPlugin final : public hashring::WorkPlugin {
 public:
  explicit FaultyPlugin(const hashring::ModuleContext& context) : fault_(context.argument) {}

  void on_acquired(const hashring::Job& /*job*/) override {
    print_event("acquired");
    block_if_selected("block-in-acquire");
  }

  void on_released(const hashring::Job& /*job*/, hashring::Release release) override {
    print_event("released");
    block_if_selected("block-in-release");
    if (fault_ == "throw-in-release") {
      throw std::runtime_error("injected failure");
    }
    pending_releases_.push_back(std::move(release));
  }

 private:
  static void print_event(const char* event_name) {
    std::puts(event_name);
    std::fflush(stdout);
  }

  void block_if_selected(std::string_view fault) const {
    if (fault_ == fault) {
      std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

  const std::string fault_;
  std::vector<hashring::Release> pending_releases_;
};

}  // namespace

HASHRING_MODULE(hashring::WorkPlugin, FaultyPlugin, "never stops a key")
