#pragma once

// The protocol between a host and its supervisor. The transport is a SOCK_SEQPACKET socket pair, of
// which the supervisor has one socket as its stdin. A packet is a `Message::Header`, followed by
// NUL-terminated strings.

#include <hashring/types.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "util/file_descriptor.h"

namespace hashring {

using ChildId = std::uint64_t;

/// The node's ownership deadline. It is in memory that the host, the supervisor and the monitors
/// share, so that queued messages cannot delay a renewal.
using SharedDeadline = std::atomic<LocalTime>;
static_assert(SharedDeadline::is_always_lock_free);

/// Maps the deadline in the memory file `fd`. Throws `std::system_error` if `mmap` fails.
SharedDeadline* map_deadline(int fd);

struct Message {
  // NOLINTNEXTLINE(performance-enum-size): a smaller type would add uninitialized padding bytes.
  enum class Kind : std::uint64_t {
    /// `descriptors` has the deadline's memory file, and the crash lock if the node has one.
    lease,
    /// Starts a child. `strings` has its environment entries, and then its arguments. `descriptors`
    /// is empty, or has its stdin and stdout.
    start,
    /// Sends SIGTERM to a child, and SIGKILL after its grace period.
    stop,
    /// Sends SIGKILL to a child.
    kill,
    /// Notifies the host that a child and all its descendants have exited. `strings` has the exit
    /// reason.
    exited,
  };

  struct Header {
    Kind kind = Kind::exited;
    ChildId child_id = 0;
    Duration grace_period{};
    /// The number of environment entries at the start of `strings`.
    std::size_t environment_size = 0;
  };

  Header header{};
  std::vector<std::string> strings{};
  std::vector<FileDescriptor> descriptors{};
};

/// Sends a message with at most two `descriptors`, and returns 0 or the `errno`. Blocks while
/// `socket` is full. Never raises SIGPIPE.
int send_message(int socket, const Message::Header& header,
                 std::span<const std::string> strings = {}, std::span<const int> descriptors = {});

/// Blocks until a message arrives. Returns nothing at end-of-file, or on an error.
std::optional<Message> receive_message(int socket);

}  // namespace hashring
