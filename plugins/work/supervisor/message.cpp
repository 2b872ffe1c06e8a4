#include "supervisor/message.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "util/text.h"

namespace hashring {
namespace {

/// Storage for an SCM_RIGHTS control message with two descriptors.
struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(2 * sizeof(int))> bytes{};
};

}  // namespace

SharedDeadline* map_deadline(int fd) {
  void* page = ::mmap(nullptr, sizeof(SharedDeadline), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (page == MAP_FAILED) {
    throw std::system_error(errno, std::system_category(),
                            "cannot map the shared memory of the ownership deadline");
  }
  return static_cast<SharedDeadline*>(page);
}

int send_message(int socket, const Message::Header& header, std::span<const std::string> strings,
                 std::span<const int> descriptors) {
  std::string payload(reinterpret_cast<const char*>(&header), sizeof header);
  for (const std::string& text : strings) {
    payload.append(text).push_back('\0');
  }
  iovec io_vector{payload.data(), payload.size()};
  msghdr packet{.msg_iov = &io_vector, .msg_iovlen = 1};
  ControlBuffer control_buffer;
  if (!descriptors.empty()) {
    packet.msg_control = control_buffer.bytes.data();
    packet.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
    cmsghdr* control = CMSG_FIRSTHDR(&packet);
    control->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(control), descriptors.data(), descriptors.size_bytes());
  }
  return TEMP_FAILURE_RETRY(::sendmsg(socket, &packet, MSG_NOSIGNAL)) < 0 ? errno : 0;
}

std::optional<Message> receive_message(int socket) {
  const ssize_t packet_size = TEMP_FAILURE_RETRY(::recv(socket, nullptr, 0, MSG_PEEK | MSG_TRUNC));
  if (packet_size < static_cast<ssize_t>(sizeof(Message::Header))) {
    return std::nullopt;
  }
  std::string payload(static_cast<std::size_t>(packet_size), '\0');
  iovec io_vector{payload.data(), payload.size()};
  ControlBuffer control_buffer;
  msghdr packet{.msg_iov = &io_vector,
                .msg_iovlen = 1,
                .msg_control = control_buffer.bytes.data(),
                .msg_controllen = control_buffer.bytes.size()};
  if (TEMP_FAILURE_RETRY(::recvmsg(socket, &packet, MSG_CMSG_CLOEXEC)) != packet_size) {
    return std::nullopt;
  }

  Message message;
  std::memcpy(&message.header, payload.data(), sizeof message.header);
  for (auto body = std::string_view(payload).substr(sizeof message.header); !body.empty();) {
    message.strings.emplace_back(consume_until(body, '\0'));
  }
  if (const cmsghdr* control = CMSG_FIRSTHDR(&packet); control != nullptr) {
    for (std::size_t offset = 0; CMSG_LEN(offset) < control->cmsg_len; offset += sizeof(int)) {
      int descriptor = -1;
      std::memcpy(&descriptor, CMSG_DATA(control) + offset, sizeof descriptor);
      message.descriptors.emplace_back(descriptor);
    }
  }
  return message;
}

}  // namespace hashring
