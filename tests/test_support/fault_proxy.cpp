#include "test_support/fault_proxy.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <list>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "test_support/redis_server.h"
#include "util/file_descriptor.h"

namespace hashring::test {
namespace {

constexpr std::size_t request_flow = 0;
constexpr std::size_t reply_flow = 1;

void enable_option(const FileDescriptor& socket, int level, int option) {
  const int on = 1;
  ::setsockopt(socket.get(), level, option, &on, sizeof on);
}

/// Returns a socket on which `operation` (bind or connect) succeeded, or an empty descriptor.
FileDescriptor open_loopback_socket(std::uint16_t port, decltype(&::connect) operation, int flags) {
  FileDescriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  enable_option(socket, SOL_SOCKET, SO_REUSEADDR);
  enable_option(socket, IPPROTO_TCP, TCP_NODELAY);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  const bool succeeded =
      operation(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return succeeded ? std::move(socket) : FileDescriptor();
}

}  // namespace

/// Only its thread accesses the sockets and the faults. Other threads use `run_task`.
class FaultProxy::Impl {
 public:
  /// Received bytes. An empty chunk marks the end of the stream.
  struct Chunk {
    LocalTime receive_time;
    std::string bytes;
  };

  struct Flow {
    FileDescriptor source;
    std::deque<Chunk> chunks{};
    bool ended = false;
    /// The destination's send buffer is full.
    bool would_block = false;
  };

  struct Connection {
    std::array<Flow, 2> flows;
    bool blackholed = false;

    int get_destination(std::size_t flow) const { return flows.at(1 - flow).source.get(); }

    void enable_reset_on_close() const {
      const linger zero_linger{1, 0};
      for (const Flow& flow : flows) {
        ::setsockopt(flow.source.get(), SOL_SOCKET, SO_LINGER, &zero_linger, sizeof zero_linger);
      }
    }
  };

  struct Faults {
    Duration delay{};
    std::array<bool, 2> is_blocked{};
    std::optional<std::size_t> bytes_until_close{};
    bool close_with_reset = false;
  };

  explicit Impl(std::uint16_t initial_server_port) : server_port(initial_server_port) {
    start_listening();
    thread_ = std::jthread([this](const std::stop_token& stop) {
      const std::stop_callback wake(stop, [this] { ::eventfd_write(wakeup_event_.get(), 1); });
      while (!stop.stop_requested()) {
        process_events();
      }
    });
  }

  template <typename Callback>
  void run_task(Callback callback) {
    std::packaged_task<void()> task(std::move(callback));
    std::future<void> done = task.get_future();
    {
      const std::scoped_lock lock(mutex_);
      tasks_.push_back(std::move(task));
    }
    ::eventfd_write(wakeup_event_.get(), 1);
    done.get();
  }

  void start_listening() {
    if (!listener) {
      listener = open_loopback_socket(port, ::bind, SOCK_NONBLOCK);
      if (!listener || ::listen(listener.get(), SOMAXCONN) != 0) {
        throw std::system_error(errno, std::generic_category(), "the proxy cannot listen");
      }
    }
  }

  void reset_connections() {
    std::ranges::for_each(connections, &Connection::enable_reset_on_close);
    connections.clear();
  }

  const std::uint16_t port = reserve_free_port();
  std::uint16_t server_port;
  FileDescriptor listener;
  std::list<Connection> connections;
  Faults faults;
  std::array<std::uint64_t, 2> forwarded_bytes{};
  std::uint64_t accepted_count = 0;

 private:
  void process_events() {
    wait_for_events();
    eventfd_t ignored = 0;
    ::eventfd_read(wakeup_event_.get(), &ignored);
    for (auto& task : take_tasks()) {
      task();
    }
    accept_connections();
    connections.remove_if([&](Connection& connection) {
      std::ranges::for_each(connection.flows, receive_chunk);
      if (connection.blackholed) {
        return connection.flows[request_flow].ended;
      }
      return !forward_chunks(connection, request_flow) || !forward_chunks(connection, reply_flow);
    });
  }

  std::vector<std::packaged_task<void()>> take_tasks() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(tasks_, {});
  }

  void wait_for_events() {
    std::vector<pollfd> poll_entries{{wakeup_event_.get(), POLLIN, 0}, {listener.get(), POLLIN, 0}};
    Duration timeout = std::chrono::seconds(1);
    for (const Connection& connection : connections) {
      for (const std::size_t index : {request_flow, reply_flow}) {
        const Flow& flow = connection.flows.at(index);
        if (!flow.ended) {
          poll_entries.push_back({flow.source.get(), POLLIN, 0});
        }
        if (flow.chunks.empty() || connection.blackholed || faults.is_blocked.at(index)) {
          continue;
        }
        if (flow.would_block) {
          poll_entries.push_back({connection.get_destination(index), POLLOUT, 0});
        } else {
          timeout = std::min(timeout,
                             flow.chunks.front().receive_time + faults.delay - LocalClock::now());
        }
      }
    }
    const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(timeout).count();
    ::poll(poll_entries.data(), poll_entries.size(), std::max(0, static_cast<int>(milliseconds)));
  }

  void accept_connections() {
    while (FileDescriptor client{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      ++accepted_count;
      enable_option(client, IPPROTO_TCP, TCP_NODELAY);
      if (FileDescriptor server = open_loopback_socket(server_port, ::connect, 0)) {
        connections.push_back({{Flow{std::move(client)}, Flow{std::move(server)}}});
      }
    }
  }

  static void receive_chunk(Flow& flow) {
    if (flow.ended) {
      return;
    }
    std::array<char, 65536> buffer;
    const ssize_t size = ::recv(flow.source.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size >= 0 || errno != EAGAIN) {
      flow.ended = size <= 0;
      flow.chunks.push_back(
          {LocalClock::now(), {buffer.data(), flow.ended ? 0 : static_cast<std::size_t>(size)}});
    }
  }

  /// Returns whether the connection stays open.
  bool forward_chunks(Connection& connection, std::size_t index) {
    Flow& flow = connection.flows.at(index);
    flow.would_block = false;
    while (!faults.is_blocked.at(index) && !flow.chunks.empty() &&
           flow.chunks.front().receive_time + faults.delay <= LocalClock::now()) {
      std::string& bytes = flow.chunks.front().bytes;
      const bool is_limited = index == reply_flow && faults.bytes_until_close;
      if (bytes.empty() || (is_limited && apply_close_fault(connection))) {
        return false;
      }
      const std::size_t size =
          is_limited ? std::min(bytes.size(), *faults.bytes_until_close) : bytes.size();
      const ssize_t result = ::send(connection.get_destination(index), bytes.data(), size,
                                    MSG_DONTWAIT | MSG_NOSIGNAL);
      if (result < 0) {
        flow.would_block = errno == EAGAIN;
        return flow.would_block;
      }
      const auto sent = static_cast<std::size_t>(result);
      forwarded_bytes.at(index) += sent;
      if (is_limited) {
        *faults.bytes_until_close -= sent;
      }
      if (bytes.erase(0, sent).empty()) {
        flow.chunks.pop_front();
      }
    }
    return true;
  }

  /// Returns whether the connection must be closed now.
  bool apply_close_fault(const Connection& connection) {
    if (*faults.bytes_until_close > 0) {
      return false;
    }
    faults.bytes_until_close.reset();
    if (faults.close_with_reset) {
      connection.enable_reset_on_close();
    }
    return true;
  }

  const FileDescriptor wakeup_event_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::mutex mutex_;
  std::vector<std::packaged_task<void()>> tasks_;
  std::jthread thread_;
};

FaultProxy::FaultProxy(std::uint16_t server_port) : impl_(std::make_unique<Impl>(server_port)) {}
FaultProxy::~FaultProxy() = default;

std::uint16_t FaultProxy::get_port() const { return impl_->port; }

void FaultProxy::clear_faults() {
  impl_->run_task([&] {
    impl_->faults = {};
    impl_->start_listening();
  });
}

void FaultProxy::set_delay(Duration delay) {
  impl_->run_task([&] { impl_->faults.delay = delay; });
}

void FaultProxy::block_traffic(Direction direction) {
  impl_->run_task([&] {
    impl_->faults.is_blocked = {direction != Direction::replies, direction != Direction::requests};
  });
}

void FaultProxy::blackhole_connections() {
  impl_->run_task([&] {
    for (Impl::Connection& connection : impl_->connections) {
      connection.blackholed = true;
    }
  });
}

void FaultProxy::close_after(std::size_t byte_count, bool with_reset) {
  impl_->run_task([&] {
    impl_->faults.bytes_until_close = byte_count;
    impl_->faults.close_with_reset = with_reset;
  });
}

void FaultProxy::reset_connections() {
  impl_->run_task([&] { impl_->reset_connections(); });
}

void FaultProxy::refuse_connections() {
  impl_->run_task([&] {
    impl_->listener = {};
    impl_->reset_connections();
  });
}

void FaultProxy::redirect_to(std::uint16_t server_port) {
  impl_->run_task([&] { impl_->server_port = server_port; });
}

std::uint64_t FaultProxy::get_forwarded_byte_count(Direction direction) const {
  std::array<std::uint64_t, 2> forwarded_bytes{};
  impl_->run_task([&] { forwarded_bytes = impl_->forwarded_bytes; });
  return (direction != Direction::replies ? forwarded_bytes[request_flow] : 0) +
         (direction != Direction::requests ? forwarded_bytes[reply_flow] : 0);
}

std::uint64_t FaultProxy::get_accepted_connection_count() const {
  std::uint64_t accepted_count = 0;
  impl_->run_task([&] { accepted_count = impl_->accepted_count; });
  return accepted_count;
}

}  // namespace hashring::test
