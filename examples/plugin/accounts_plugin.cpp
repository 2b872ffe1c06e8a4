// A work plugin that keeps one TCP connection open for each account. The client first sends the
// line "TOKEN ACCOUNT". The server closes the connection after the client shuts down its side.

#include <arpa/inet.h>
#include <hashring/module.h>
#include <hashring/work_plugin.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <map>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>

namespace {

using hashring::Job;
using hashring::Release;

class AccountsPlugin final : public hashring::WorkPlugin {
 public:
  explicit AccountsPlugin(const hashring::ModuleContext& context) {
    const hashring::Settings& settings = context.settings;
    settings.allow_only({"address", "port"});
    const std::string address = settings.text("address").value_or("127.0.0.1");
    if (::inet_pton(AF_INET, address.c_str(), &server_address_.sin_addr) != 1) {
      settings.reject("address", "an IPv4 address");
    }
    const auto port = settings.integer("port", 1, 65535);
    if (!port) {
      settings.reject("port", "the server's port");
    }
    server_address_.sin_family = AF_INET;
    server_address_.sin_port = htons(static_cast<std::uint16_t>(*port));
  }

  void open(hashring::WorkHost& host) override {
    host_ = &host;
    epoll_fd_ = ::epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd_ < 0) {
      throw std::system_error(errno, std::system_category(), "cannot create an epoll instance");
    }
    poll_thread_ = std::jthread([this](const std::stop_token& stop) { run_poll_loop(stop); });
  }

  void on_acquired(const Job& job) override {
    const std::lock_guard lock(mutex_);
    const int socket = ::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const auto* address = reinterpret_cast<const sockaddr*>(&server_address_);
    if (socket < 0 ||
        (::connect(socket, address, sizeof server_address_) != 0 && errno != EINPROGRESS)) {
      const int error = errno;
      ::close(socket);
      throw std::system_error(error, std::system_category(), "cannot connect to the server");
    }
    const std::string account(job.key);
    socket_by_account_[account] = socket;
    connection_by_socket_[socket] = {account, std::to_string(job.token) + " " + account + "\n", {}};
    update_epoll(EPOLL_CTL_ADD, socket, EPOLLOUT);
  }

  // The next owner must not connect until the server has closed this connection, so `release` is
  // stored until then.
  void on_released(const Job& job, Release release) override {
    const std::lock_guard lock(mutex_);
    if (const auto entry = socket_by_account_.find(job.key); entry != socket_by_account_.end()) {
      connection_by_socket_.at(entry->second).release = std::move(release);
      ::shutdown(entry->second, SHUT_WR);
    }
  }

  void on_lost(const Job& job, Release /*release*/) override {
    const std::lock_guard lock(mutex_);
    if (const auto entry = socket_by_account_.find(job.key); entry != socket_by_account_.end()) {
      close_connection(entry->second);
    }
  }

  void close() override {
    poll_thread_ = {};
    ::close(epoll_fd_);
  }

 private:
  struct Connection {
    std::string account;
    std::string send_buffer;
    std::optional<Release> release;
  };

  void run_poll_loop(const std::stop_token& stop) {
    std::array<epoll_event, 64> events{};
    while (!stop.stop_requested()) {
      const int event_count = ::epoll_wait(epoll_fd_, events.data(), events.size(), 100);
      const std::lock_guard lock(mutex_);
      for (int i = 0; i < event_count; ++i) {
        const int socket = events.at(static_cast<std::size_t>(i)).data.fd;
        const auto entry = connection_by_socket_.find(socket);
        if (entry == connection_by_socket_.end() || transfer_data(socket, entry->second)) {
          continue;
        }
        if (!entry->second.release) {
          host_->fail(entry->second.account, "the connection was closed");
        }
        close_connection(socket);
      }
    }
  }

  /// Sends pending data, or receives if there is none. Returns whether the connection is open.
  bool transfer_data(int socket, Connection& connection) const {
    std::string& send_buffer = connection.send_buffer;
    std::array<char, 4096> receive_buffer{};  // A real plugin would process the received data.
    const ssize_t byte_count =
        send_buffer.empty() ? ::recv(socket, receive_buffer.data(), receive_buffer.size(), 0)
                            : ::send(socket, send_buffer.data(), send_buffer.size(), MSG_NOSIGNAL);
    if (byte_count > 0 && !send_buffer.empty()) {
      send_buffer.erase(0, static_cast<std::size_t>(byte_count));
      if (send_buffer.empty()) {
        update_epoll(EPOLL_CTL_MOD, socket, EPOLLIN);
      }
    }
    return byte_count > 0 || (byte_count < 0 && errno == EAGAIN);
  }

  void update_epoll(int operation, int socket, std::uint32_t events) const {
    epoll_event event{events, {.fd = socket}};
    ::epoll_ctl(epoll_fd_, operation, socket, &event);
  }

  void close_connection(int socket) {
    ::close(socket);
    socket_by_account_.erase(connection_by_socket_.at(socket).account);
    connection_by_socket_.erase(socket);
  }

  sockaddr_in server_address_{};
  hashring::WorkHost* host_ = nullptr;
  int epoll_fd_ = -1;
  std::mutex mutex_;
  std::map<std::string, int, std::less<>> socket_by_account_;
  std::map<int, Connection> connection_by_socket_;
  std::jthread poll_thread_;
};

}  // namespace

HASHRING_MODULE(hashring::WorkPlugin, AccountsPlugin, "keeps a TCP connection for each account")
