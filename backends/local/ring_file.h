#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "ring_file_codec.h"
#include "util/file_descriptor.h"

namespace hashring::local {

/// A ring's open state file, and the `StoreState` that results from replaying it.
///
/// Each process appends its transactions, and replays those of all processes in file order. An
/// append is atomic and cannot conflict with another, so writers need no retry, and no lock that a
/// suspended process could hold. A file that reaches its size or revision limit is *sealed*: later
/// transactions in it have no effect, and their writers retry them in the next file.
///
/// Only `wait_for_change` may run concurrently with another method. Methods throw `StoreError`.
class RingFile {
 public:
  /// `content` is what was read from `file`, which is open for reading and writing at `path`.
  RingFile(FileDescriptor file, std::filesystem::path path, std::string_view content);

  const Checkpoint& get_checkpoint() const { return checkpoint_; }
  StoreTime get_time() const;
  bool is_sealed() const { return is_sealed_; }
  /// Returns false if the file was deleted, moved, replaced or truncated.
  bool is_linked() const;

  /// Applies the transactions that were appended since the last call.
  void replay_transactions();
  /// Appends `transaction`, and replays the file up to it. Returns `std::nullopt` if the file was
  /// sealed before it.
  std::optional<CommitResult> append_transaction(const ServerInfo& server,
                                                 const Transaction& transaction);

  /// Returns the futex value to pass to `wait_for_change`. Call it before `replay_transactions`, so
  /// that no change is missed.
  std::uint32_t read_wake_word() const;
  /// Blocks until a process calls `wake_watchers` or `timeout` elapses. Returns immediately if the
  /// futex value differs from `wake_word`, and may return spuriously.
  void wait_for_change(std::uint32_t wake_word, Duration timeout) const;
  void wake_watchers() const;
  /// Wakes this object's watcher, and any other watcher that has the same `wait_mask_`.
  void interrupt_wait() const;

 private:
  struct MappingDeleter {
    void operator()(void* address) const;
  };

  /// Applies the complete lines of `text`. Stops after the transaction whose nonce is
  /// `appended_nonce_`, and stores its status in `appended_status_`.
  void apply_lines(std::string_view text);
  void call_futex(int operation, std::uint32_t value, const timespec* deadline,
                  std::uint32_t mask) const;

  FileDescriptor file_;
  std::filesystem::path path_;
  /// Maps the wake word. Only the kernel reads the mapping, so a truncated file cannot raise
  /// SIGBUS.
  std::unique_ptr<void, MappingDeleter> mapping_;
  std::uint32_t wait_mask_;
  ino_t inode_ = 0;

  /// Includes every transaction before the file offset `replay_offset_`.
  Checkpoint checkpoint_;
  std::size_t replay_offset_ = 0;
  std::size_t seal_offset_ = 0;
  bool is_sealed_ = false;

  std::string appended_nonce_;
  std::optional<CommitResult::Status> appended_status_;
};

}  // namespace hashring::local
