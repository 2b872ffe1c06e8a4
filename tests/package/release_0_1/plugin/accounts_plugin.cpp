// Keeps one TCP connection open for each account. A connection begins with the line "TOKEN
// ACCOUNT", and the server closes its side when we close ours.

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
    if (::inet_pton(AF_INET, address.c_str(), &server_.sin_addr) != 1) {
      settings.reject("address", "an IPv4 address");
    }
    const auto port = settings.integer("port", 1, 65535);
    if (!port) {
      settings.reject("port", "the server's port");
    }
    server_.sin_family = AF_INET;
    server_.sin_port = htons(static_cast<std::uint16_t>(*port));
  }

  void open(hashring::WorkHost& host) override {
    host_ = &host;
    epoll_ = ::epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ < 0) {
      throw std::system_error(errno, std::system_category(), "epoll");
    }
    poller_ = std::jthread([this](const std::stop_token& stop) { poll(stop); });
  }

  void on_acquired(const Job& job) override {
    const std::lock_guard lock(mutex_);
    const int socket = ::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const auto* address = reinterpret_cast<const sockaddr*>(&server_);
    if (socket < 0 || (::connect(socket, address, sizeof server_) != 0 && errno != EINPROGRESS)) {
      const int error = errno;
      ::close(socket);
      throw std::system_error(error, std::system_category(), "cannot connect");
    }
    const std::string account(job.key);
    sockets_[account] = socket;
    connections_[socket] = {account, std::to_string(job.token) + " " + account + "\n", {}};
    watch(EPOLL_CTL_ADD, socket, EPOLLOUT);
  }

  // The next owner must not connect until the server has let go, so the release lives until then.
  void on_released(const Job& job, Release release) override {
    const std::lock_guard lock(mutex_);
    if (const auto found = sockets_.find(job.key); found != sockets_.end()) {
      connections_.at(found->second).release = std::move(release);
      ::shutdown(found->second, SHUT_WR);
    }
  }

  void on_lost(const Job& job, Release /*release*/) override {
    const std::lock_guard lock(mutex_);
    if (const auto found = sockets_.find(job.key); found != sockets_.end()) {
      drop(found->second);
    }
  }

  void close() override {
    poller_ = {};
    ::close(epoll_);
  }

 private:
  struct Connection {
    std::string account;
    std::string unsent;
    std::optional<Release> release;
  };

  void poll(const std::stop_token& stop) {
    std::array<epoll_event, 64> events{};
    while (!stop.stop_requested()) {
      const int count = ::epoll_wait(epoll_, events.data(), events.size(), 100);
      const std::lock_guard lock(mutex_);
      for (int i = 0; i < count; ++i) {
        const int socket = events.at(static_cast<std::size_t>(i)).data.fd;
        const auto found = connections_.find(socket);
        if (found == connections_.end() || serve(socket, found->second)) {
          continue;
        }
        if (!found->second.release) {
          host_->fail(found->second.account, "the connection ended");
        }
        drop(socket);
      }
    }
  }

  /// Returns whether the connection is still open.
  bool serve(int socket, Connection& connection) const {
    std::string& unsent = connection.unsent;
    std::array<char, 4096> data{};  // A real plugin would sync what arrives here.
    const ssize_t count = unsent.empty()
                              ? ::recv(socket, data.data(), data.size(), 0)
                              : ::send(socket, unsent.data(), unsent.size(), MSG_NOSIGNAL);
    if (count > 0 && !unsent.empty() && unsent.erase(0, static_cast<std::size_t>(count)).empty()) {
      watch(EPOLL_CTL_MOD, socket, EPOLLIN);
    }
    return count > 0 || (count < 0 && errno == EAGAIN);
  }

  void watch(int operation, int socket, std::uint32_t events) const {
    epoll_event event{events, {.fd = socket}};
    ::epoll_ctl(epoll_, operation, socket, &event);
  }

  void drop(int socket) {
    ::close(socket);
    sockets_.erase(connections_.at(socket).account);
    connections_.erase(socket);
  }

  sockaddr_in server_{};
  hashring::WorkHost* host_ = nullptr;
  int epoll_ = -1;
  std::mutex mutex_;
  std::map<std::string, int, std::less<>> sockets_;
  std::map<int, Connection> connections_;
  std::jthread poller_;
};

}  // namespace

HASHRING_MODULE(hashring::WorkPlugin, AccountsPlugin, "keeps a TCP connection for each account")
