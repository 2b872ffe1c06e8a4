#include <fmt/format.h>
#include <hashring/module.h>
#include <hashring/work_plugin.h>
#include <unistd.h>

#include <algorithm>

#include "common/line_output.h"
#include "util/text.h"

namespace hashring {
namespace {

/// Prints one line with the node's keys after each change.
class LogPlugin final : public WorkPlugin {
 public:
  void open(WorkHost& host) override { host_ = &host; }
  void on_acquired(const Job& /*job*/) override { ++key_count_; }
  void on_released(const Job& /*job*/, Release /*release*/) override { --key_count_; }

  void flush(bool has_more) override {
    if (has_more) {
      return;
    }
    std::vector<std::string> keys =
        host_->running(key_count_ <= max_full_list_size ? key_count_ : truncated_list_size);
    // Sorting by length first puts integer keys in numeric order.
    std::ranges::sort(keys, {}, [](std::string_view key) { return std::pair(key.size(), key); });
    for (std::string& key : keys) {
      if (!std::ranges::all_of(key, is_identifier_char)) {
        key = quote(key);
      }
    }
    if (keys.size() < key_count_) {
      keys.push_back(fmt::format("and {} more", key_count_ - keys.size()));
    }
    print_lines(*host_, fmt::format("PID {}, {} {} ([{}])\n", ::getpid(), key_count_,
                                    key_count_ == 1 ? "key" : "keys", fmt::join(keys, ", ")));
  }

 private:
  static constexpr std::size_t max_full_list_size = 100;
  static constexpr std::size_t truncated_list_size = 10;

  WorkHost* host_ = nullptr;
  std::size_t key_count_ = 0;
};

}  // namespace
}  // namespace hashring

HASHRING_MODULE(hashring::WorkPlugin, hashring::LogPlugin,
                "prints the node's keys after each change")
