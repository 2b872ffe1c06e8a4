#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/module.h>
#include <hashring/work_plugin.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>

#include "common/supervisor_client.h"

namespace hashring {
namespace {

constexpr std::string_view key_placeholder = "{key}";

bool is_shell(const std::string& program) {
  constexpr std::string_view shells[] = {"sh", "ash", "bash", "dash", "fish", "ksh", "zsh"};
  return std::ranges::contains(shells, std::filesystem::path(program).filename().string());
}

/// Throws `ConfigError` if an argument that looks like a script contains `key_placeholder`, because
/// a key could then inject code.
void validate_placeholders(const std::vector<std::string>& command) {
  // If a shell's options include -c, the first argument after them is a script.
  bool in_shell_options = false;
  bool expects_script = false;
  bool expects_option_value = false;
  for (const std::string& argument : command) {
    if (std::exchange(expects_option_value, false)) {
      continue;
    }
    if (in_shell_options && (argument.starts_with('-') || argument.starts_with('+'))) {
      const bool is_short_option = !argument.starts_with("--");
      expects_option_value =
          is_short_option && (argument.ends_with('o') || argument.ends_with('O'));
      expects_script |= is_short_option && argument.contains('c');
      continue;
    }
    const bool is_script = std::exchange(expects_script, false) ||
                           argument.find_first_of(" \t\n`(") != std::string::npos;
    in_shell_options = is_shell(argument);
    if (is_script && argument.contains(key_placeholder)) {
      throw ConfigError(fmt::format(
          "{} in the script {} would let a key run as code: read HASHRING_KEY there instead",
          key_placeholder, quote(argument)));
    }
  }
}

/// Replaces each `key_placeholder` in the arguments of `command`, but not in its program name.
std::vector<std::string> substitute_key(std::vector<std::string> command, std::string_view key) {
  for (std::string& argument : std::span(command).subspan(1)) {
    for (std::size_t position = argument.find(key_placeholder); position != std::string::npos;
         position = argument.find(key_placeholder, position + key.size())) {
      argument.replace(position, key_placeholder.size(), key);
    }
  }
  return command;
}

/// Runs one child process for each key.
class ExecPlugin final : public WorkPlugin {
 public:
  explicit ExecPlugin(ModuleContext context) : context_(std::move(context)) {}

  void open(WorkHost& host) override {
    host_ = &host;
    supervisor_.emplace(host, context_);
    validate_placeholders(supervisor_->get_command());
  }

  void on_acquired(const Job& job) override {
    const std::string key(job.key);
    // The entry is created first, because `on_child_exit` may run before `start_child` returns.
    std::unique_lock lock(mutex_);
    children_.try_emplace(key);
    lock.unlock();
    try {
      const ChildId child_id = supervisor_->start_child(
          substitute_key(supervisor_->get_command(), key),
          {"HASHRING_KEY=" + key, fmt::format("HASHRING_TOKEN={}", job.token)}, {},
          [this, key](const std::string& exit_reason) { on_child_exit(key, exit_reason); });
      lock.lock();
      if (const auto entry = children_.find(key); entry != children_.end()) {
        entry->second.id = child_id;
      }
    } catch (...) {
      lock.lock();
      children_.erase(key);
      throw;
    }
  }

  void on_released(const Job& job, Release release) override {
    if (const auto child_id = defer_release(job, std::move(release))) {
      supervisor_->stop_child(*child_id);
    }
  }

  void on_lost(const Job& job, Release release) override {
    if (const auto child_id = defer_release(job, std::move(release))) {
      supervisor_->kill_child(*child_id);
    }
  }

  void close() override { supervisor_->close(); }

 private:
  struct Child {
    ChildId id = 0;
    /// Set once the host has requested the stop.
    std::optional<Release> release;
  };

  /// Stores `release` until the child of `job` exits, and returns the child's id. If the child has
  /// already exited, completes `release` and returns nothing.
  std::optional<ChildId> defer_release(const Job& job, Release release) {
    const std::lock_guard lock(mutex_);
    const auto entry = children_.find(job.key);
    if (entry == children_.end()) {
      return std::nullopt;
    }
    entry->second.release = std::move(release);
    return entry->second.id;
  }

  /// Completes the release of `key`. Without a pending release, the exit is a failure.
  void on_child_exit(const std::string& key, const std::string& exit_reason) {
    const std::lock_guard lock(mutex_);
    if (!children_.extract(key).mapped().release) {
      host_->fail(key, exit_reason);
    }
  }

  const ModuleContext context_;
  WorkHost* host_ = nullptr;
  std::mutex mutex_;
  /// Maps each key to its running child.
  std::map<std::string, Child, std::less<>> children_;
  std::optional<SupervisorClient> supervisor_;
};

}  // namespace
}  // namespace hashring

HASHRING_MODULE(hashring::WorkPlugin, hashring::ExecPlugin,
                "runs the command once for each key, with {key} replaced")
