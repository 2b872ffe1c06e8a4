#include "ring_file.h"

#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <climits>

#include "file_io.h"

namespace hashring::local {
namespace {

/// A file is sealed when its transactions occupy this many bytes or the size of its checkpoint,
/// whichever is larger. This bounds the replay time of a new node.
constexpr std::size_t min_log_bytes = std::size_t{128} << 10U;
constexpr std::size_t mapping_size = wake_word_offset + sizeof(std::uint32_t);

}  // namespace

void RingFile::MappingDeleter::operator()(void* address) const { ::munmap(address, mapping_size); }

RingFile::RingFile(FileDescriptor file, std::filesystem::path path, std::string_view content)
    : file_(std::move(file)),
      path_(std::move(path)),
      wait_mask_(1U << (static_cast<unsigned>(::gettid()) % 32)) {
  struct stat status{};
  void* address = ::mmap(nullptr, mapping_size, PROT_READ, MAP_SHARED, file_.get(), 0);
  if (address == MAP_FAILED || ::fstat(file_.get(), &status) != 0) {
    throw_file_error("map", path_);
  }
  mapping_.reset(address);
  inode_ = status.st_ino;

  std::string_view transactions = content;
  checkpoint_ = consume_checkpoint(transactions);
  replay_offset_ = content.size() - transactions.size();
  seal_offset_ = replay_offset_ + std::max(replay_offset_, min_log_bytes);
  apply_lines(transactions);
}

StoreTime RingFile::get_time() const {
  return StoreTime(LocalClock::now().time_since_epoch() + checkpoint_.clock_offset);
}

bool RingFile::is_linked() const {
  struct stat status{};
  return ::stat(path_.c_str(), &status) == 0 && status.st_ino == inode_ &&
         static_cast<std::size_t>(status.st_size) >= replay_offset_;
}

void RingFile::replay_transactions() {
  if (!is_sealed_) {
    apply_lines(read_from_offset(file_, replay_offset_, path_));
  }
}

void RingFile::apply_lines(std::string_view text) {
  for (std::size_t end = 0; !is_sealed_ && (end = text.find('\n')) != std::string_view::npos;) {
    if (const auto logged = decode_transaction(text.substr(0, end))) {
      const auto& [server, transaction] = *logged;
      const Revision revision =
          std::max(static_cast<Revision>(server.now.time_since_epoch().count()),
                   transaction.query.cursor.revision);
      is_sealed_ = replay_offset_ >= seal_offset_ || revision >= checkpoint_.revision_limit;
      if (is_sealed_) {
        return;
      }
      const CommitResult::Status status = checkpoint_.state.apply_transaction(transaction, server);
      if (server.nonce == appended_nonce_) {
        appended_status_ = status;
        replay_offset_ += end + 1;
        return;  // The reply must describe the state at this revision.
      }
    }
    replay_offset_ += end + 1;
    text.remove_prefix(end + 1);
  }
}

std::optional<CommitResult> RingFile::append_transaction(const ServerInfo& server,
                                                         const Transaction& transaction) {
  std::string line = encode_transaction(server, transaction);
  const iovec buffer{line.data(), line.size()};
  if (const ssize_t written_size = ::pwritev2(file_.get(), &buffer, 1, 0, RWF_APPEND);
      written_size != std::ssize(line)) {
    throw_file_error("write", path_, written_size < 0 ? errno : ENOSPC);
  }
  const Cursor previous_cursor = checkpoint_.state.cursor;
  appended_nonce_ = server.nonce;
  appended_status_.reset();
  replay_transactions();
  if (!appended_status_) {
    return std::nullopt;
  }
  const StoreState& state = checkpoint_.state;
  if (!transaction.writes.empty() || state.cursor.epoch != previous_cursor.epoch) {
    wake_watchers();
  }
  return CommitResult{*appended_status_, state.read_changes(transaction.query, get_time())};
}

std::uint32_t RingFile::read_wake_word() const {
  std::uint32_t word = 0;
  return ::pread(file_.get(), &word, sizeof(word), wake_word_offset) > 0 ? word : 0;
}

void RingFile::wait_for_change(std::uint32_t wake_word, Duration timeout) const {
  const auto wake_time = std::chrono::steady_clock::now().time_since_epoch() + timeout;
  const auto seconds = std::chrono::floor<std::chrono::seconds>(wake_time);
  const timespec deadline{seconds.count(), std::chrono::nanoseconds(wake_time - seconds).count()};
  call_futex(FUTEX_WAIT_BITSET, wake_word, &deadline, wait_mask_);
}

void RingFile::wake_watchers() const {
  const std::string word = fmt::format("{:04x}", (replay_offset_ + (is_sealed_ ? 1 : 0)) % 0x10000);
  // If the write fails, a watcher that is about to wait detects the change only at its timeout.
  [[maybe_unused]] const ssize_t written_size =
      ::pwrite(file_.get(), word.data(), word.size(), wake_word_offset);
  call_futex(FUTEX_WAKE_BITSET, INT_MAX, nullptr, FUTEX_BITSET_MATCH_ANY);
}

void RingFile::interrupt_wait() const {
  call_futex(FUTEX_WAKE_BITSET, INT_MAX, nullptr, wait_mask_);
}

void RingFile::call_futex(int operation, std::uint32_t value, const timespec* deadline,
                          std::uint32_t mask) const {
  ::syscall(SYS_futex, static_cast<char*>(mapping_.get()) + wake_word_offset, operation, value,
            deadline, nullptr, mask);
}

}  // namespace hashring::local
