#include <Poco/SHA1Engine.h>
#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/module.h>
#include <hashring/store.h>
#include <hashring/store_codec.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <random>
#include <thread>

#include "liveness_lock.h"
#include "migration.h"
#include "ring_file.h"
#include "util/private_directory.h"
#include "util/text.h"
#include "util/timestamp.h"
#include "versioned_directory.h"

namespace hashring::local {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// The range of revisions that one file may use before it is replaced. The file's name contains an
/// upper bound of that range, because a name survives a power failure and the content may not.
constexpr Revision revisions_per_file = Duration(10min).count();
/// The margin between a file's `revision_limit` and the bound in its name. While the revision is
/// ahead of the clock, each transaction may increment it by 1.
constexpr Revision max_transactions_per_file = 1'000'000;
/// The interval at which a watcher polls for a ring that does not exist yet.
constexpr Duration missing_ring_poll_interval = 100ms;
/// `commit` makes this many attempts even after its timeout or a stop request.
constexpr int min_commit_attempts = 8;

/// Returns the first 15 hex digits of the SHA-1 digest of `text`.
std::string compute_digest(const std::string& text) {
  Poco::SHA1Engine engine;
  engine.update(text);
  return Poco::DigestEngine::digestToHex(engine.digest()).substr(0, 15);
}

fs::path get_store_directory(const ModuleContext& context) {
  if (context.spec.ends_with(':')) {
    throw ConfigError("the store \"local:\" has an empty directory: use local or local:DIR");
  }
  return context.argument.empty() ? get_user_directory() / "rings"
                                  : fs::weakly_canonical(fs::absolute(context.argument));
}

std::string get_ring_directory_name(const std::string& ring) {
  std::string sanitized_name = ring.substr(0, 40);
  std::ranges::replace_if(sanitized_name, std::not_fn(is_identifier_char), '-');
  return fmt::format("ring-{}-{}", sanitized_name, compute_digest(ring));
}

// A version is `<revision bound>.<boot id>.<nonce>`.

Revision get_revision_bound(std::string_view version) {
  return parse_number<Revision>(consume_until(version, '.')).value_or(0);
}

bool is_from_current_boot(std::string_view version) {
  consume_until(version, '.');
  return consume_until(version, '.') == get_boot_id();
}

class LocalStore final : public MembershipStore {
 public:
  explicit LocalStore(const ModuleContext& context)
      : store_path_(get_store_directory(context)),
        ring_path_(store_path_ / get_ring_directory_name(context.ring)),
        directory_(ring_path_),
        liveness_lock_offset_(std::stoll(compute_digest(ring_path_), nullptr, 16)),
        timeout_(context.attempt) {
    context.settings.allow_only({});
    std::random_device random;
    nonce_prefix_ = fmt::format("{:08x}{:08x}", random(), random());
  }

  CommitResult commit(const Transaction& transaction, std::stop_token stop) override {
    const std::scoped_lock lock(mutex_);
    const auto& lease = transaction.lease;
    const LocalTime deadline = LocalClock::now() + timeout_;
    // Another attempt is needed only after this process or another has replaced the file.
    for (int attempt = 0;
         attempt < min_commit_attempts || (LocalClock::now() < deadline && !stop.stop_requested());
         ++attempt) {
      if (std::optional<Checkpoint> checkpoint = open_file()) {
        replace_file(std::move(*checkpoint), transaction.query.cursor);
        continue;
      }
      if (lease && lease->action == LeaseRequest::Action::create) {
        auto liveness_lock = std::make_unique<LivenessLock>(store_path_, liveness_lock_offset_);
        liveness_lock->lock_shared();
        liveness_lock_ = std::move(liveness_lock);
      }
      if (std::optional<CommitResult> result =
              file_->append_transaction(get_server_info(), transaction)) {
        if (lease && result->status == CommitResult::Status::ok &&
            std::ranges::any_of(transaction.writes, [&](const Write& write) {
              return write.key == lease->key && !write.value;
            })) {
          liveness_lock_.reset();
        }
        return std::move(*result);
      }
    }
    throw StoreError(fmt::format(
        "cannot write to {} within {}: delete any files in it that hashring did not create",
        quote(ring_path_.string()), to_text(timeout_)));
  }

  Changes read_changes(const Query& query, std::stop_token /*stop*/) override {
    const std::scoped_lock lock(mutex_);
    open_file();
    if (!file_) {
      return {.now = StoreTime(get_unix_time())};
    }
    file_->replay_transactions();
    return file_->get_checkpoint().state.read_changes(query, file_->get_time());
  }

  void watch_changes(StoreWatcher& watcher, std::stop_token stop) override {
    const std::stop_callback on_stop(stop, [&] {
      const std::scoped_lock lock(mutex_);
      interrupt_watcher();
    });
    std::unique_lock lock(mutex_);
    std::optional<Cursor> notified_cursor;
    while (!stop.stop_requested()) {
      const std::uint32_t wake_word = refresh_for_watcher();
      const Cursor cursor = file_ ? file_->get_checkpoint().state.cursor : Cursor();
      if (cursor == notified_cursor) {
        wait_for_change(lock, wake_word);
        continue;
      }
      const std::optional<Cursor> previous_cursor = std::exchange(notified_cursor, cursor);
      std::vector<Delta> deltas;
      if (file_ && previous_cursor && previous_cursor->epoch == cursor.epoch) {
        deltas = file_->get_checkpoint().state.read_changes({*previous_cursor}, {}).deltas;
      }
      lock.unlock();
      if (!previous_cursor) {
        watcher.on_subscribed();
      } else if (deltas.empty() || deltas.front().from == 0) {
        watcher.on_notice();
      } else {
        watcher.on_deltas(std::move(deltas));
      }
      lock.lock();
    }
  }

 private:
  /// Sets `file_` to the ring's current file, or to null if there is no file of the current boot
  /// and format. If the file must be replaced before the next write, returns the checkpoint for the
  /// new file.
  std::optional<Checkpoint> open_file() {
    if (file_ && !file_->is_sealed() && file_->is_linked()) {
      return std::nullopt;
    }
    if (std::error_code ignored; fs::exists(store_path_, ignored)) {
      create_store_directory();
    }
    VersionedDirectory::CurrentFile current_file = directory_.open_current_file();
    std::string_view content = current_file.content;
    const auto format = parse_number<std::uint64_t>(consume_until(content, ' '));
    check_format(format.value_or(0));
    interrupt_watcher();
    file_.reset();
    version_ = current_file.version;
    if (!is_from_current_boot(version_) || format == 1U || current_file.content.empty()) {
      return make_initial_checkpoint(std::move(current_file), format);
    }
    try {
      file_ = std::make_shared<RingFile>(std::move(current_file.file), current_file.path,
                                         current_file.content);
    } catch (const StoreError& error) {
      throw StoreError(fmt::format("{}; delete {} so that the running nodes recreate it",
                                   error.what(), quote(ring_path_.string())));
    }
    return file_->is_sealed() ? std::optional(file_->get_checkpoint()) : std::nullopt;
  }

  /// Returns the initial checkpoint for a ring whose file is missing, from an earlier boot, or in
  /// format 1.
  static Checkpoint make_initial_checkpoint(VersionedDirectory::CurrentFile current_file,
                                            std::optional<std::uint64_t> format) {
    Checkpoint checkpoint;
    Revision revision = get_revision_bound(current_file.version);
    if (format == 1U) {
      revision =
          std::max(revision, parse_format_1_revision_floor(
                                 current_file.content, is_from_current_boot(current_file.version)));
    } else if (is_from_current_boot(current_file.version)) {
      // The content was lost during this boot, so members may still be running. Keeping the
      // identity prevents the next epoch from reporting `no_earlier_members`.
      checkpoint.state.server_identity = get_boot_id();
    } else if (format) {
      try {
        checkpoint = RingFile(std::move(current_file.file), current_file.path, current_file.content)
                         .get_checkpoint();
      } catch (const StoreError&) {
        // A power failure corrupted the file. Discarding it is safe: no member survives a reboot.
        checkpoint = {};
      }
    }
    const Duration wall_time = get_unix_time();
    checkpoint.clock_offset = wall_time - LocalClock::now().time_since_epoch();
    checkpoint.state.cursor = {.revision = revision};
    return checkpoint;
  }

  void replace_file(Checkpoint checkpoint, const Cursor& caller_cursor) {
    create_store_directory();
    const Duration now = LocalClock::now().time_since_epoch() + checkpoint.clock_offset;
    checkpoint.revision_limit =
        std::max({static_cast<Revision>(now.count()), checkpoint.state.cursor.revision,
                  caller_cursor.revision}) +
        revisions_per_file;
    directory_.replace_file(
        version_,
        fmt::format("{}.{}.{}", checkpoint.revision_limit + max_transactions_per_file,
                    get_boot_id(), make_nonce()),
        encode_checkpoint(checkpoint));
    if (file_) {
      file_->wake_watchers();
    }
  }

  void create_store_directory() const {
    if (store_path_.parent_path() == get_user_directory()) {
      make_private_directory(get_user_directory());
    }
    make_private_directory(store_path_);
  }

  std::string make_nonce() { return fmt::format("{}{:x}", nonce_prefix_, ++nonce_count_); }

  ServerInfo get_server_info() {
    const bool is_first_commit = file_->get_checkpoint().state.server_identity != get_boot_id();
    return {
        file_->get_time(), get_boot_id(), make_nonce(),
        is_first_commit && !LivenessLock(store_path_, liveness_lock_offset_).has_other_holder()};
  }

  /// Replays the current file, and returns the wake word that it had before the replay.
  std::uint32_t refresh_for_watcher() {
    try {
      open_file();
    } catch (const MigrationPending&) {
      file_.reset();  // `commit` and `read_changes` report this error.
    }
    if (!file_) {
      return 0;
    }
    const std::uint32_t wake_word = file_->read_wake_word();
    file_->replay_transactions();
    // The writer that replaces a sealed file unlinks it before it changes the wake word. If the
    // file is already unlinked, that wake-up may have been missed, so open the new file.
    return file_->is_sealed() && !file_->is_linked() ? refresh_for_watcher() : wake_word;
  }

  // Both waits have a timeout, because deleting or moving the file does not wake its watchers.
  void wait_for_change(std::unique_lock<std::mutex>& lock, std::uint32_t wake_word) {
    const std::shared_ptr<const RingFile> file = file_;
    if (!file) {
      file_opened_.wait_for(lock, missing_ring_poll_interval);
      return;
    }
    is_watcher_waiting_ = true;
    lock.unlock();
    file->wait_for_change(wake_word, timeout_);
    is_watcher_waiting_ = false;
    lock.lock();
  }

  /// Wakes the watcher and waits until it has left its futex wait. The caller must hold `mutex_`,
  /// so that the watcher cannot begin another wait.
  void interrupt_watcher() {
    file_opened_.notify_all();
    while (is_watcher_waiting_) {
      file_->interrupt_wait();
      std::this_thread::yield();
    }
  }

  const fs::path store_path_;
  const fs::path ring_path_;
  const VersionedDirectory directory_;
  const off_t liveness_lock_offset_;
  const Duration timeout_;
  std::string nonce_prefix_;

  std::mutex mutex_;
  std::uint64_t nonce_count_ = 0;
  std::string version_;
  std::shared_ptr<RingFile> file_;
  std::condition_variable file_opened_;
  std::atomic<bool> is_watcher_waiting_ = false;
  /// Held from the creation of the caller's lease until the caller erases it.
  std::unique_ptr<LivenessLock> liveness_lock_;
};

}  // namespace
}  // namespace hashring::local

HASHRING_MODULE(hashring::MembershipStore, hashring::local::LocalStore,
                "local or local:DIR: the processes of one machine, with no server")
