#include "account_server.h"

#include <arpa/inet.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ranges>
#include <system_error>

#include "test_support/redis_server.h"
#include "util/text.h"
#include "util/thread.h"

namespace hashring::test {
namespace {

void add_to_epoll(const FileDescriptor& epoll, int socket) {
  epoll_event event{EPOLLIN, {.fd = socket}};
  ::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, socket, &event);
}

}  // namespace

AccountServer::AccountServer()
    : port_(reserve_free_port()),
      listen_socket_(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)) {
  // Closing with a TCP reset avoids TIME_WAIT, which would exhaust the ephemeral ports.
  const linger reset_on_close{1, 0};
  ::setsockopt(listen_socket_.get(), SOL_SOCKET, SO_LINGER, &reset_on_close, sizeof reset_on_close);
  const sockaddr_in address{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}, {}};
  if (::bind(listen_socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) !=
          0 ||
      ::listen(listen_socket_.get(), 16384) != 0) {
    throw std::system_error(errno, std::system_category(),
                            "cannot listen on port " + std::to_string(port_));
  }
  add_to_epoll(epoll_, listen_socket_.get());
  thread_ =
      start_thread("account-server", [this](const std::stop_token& stop) { run_event_loop(stop); });
}

std::size_t AccountServer::get_accepted_login_count() const {
  const std::lock_guard lock(mutex_);
  return accepted_login_count_;
}

std::size_t AccountServer::get_rejected_login_count() const {
  const std::lock_guard lock(mutex_);
  return rejected_login_count_;
}

std::string AccountServer::describe_mismatch(const std::set<std::string>& expected_accounts) const {
  const std::lock_guard lock(mutex_);
  if (socket_by_account_.size() != expected_accounts.size()) {
    return std::to_string(socket_by_account_.size()) + " accounts are connected instead of " +
           std::to_string(expected_accounts.size());
  }
  const auto connected_accounts = std::views::keys(socket_by_account_);
  const auto [actual, expected] = std::ranges::mismatch(connected_accounts, expected_accounts);
  return expected == expected_accounts.end() ? ""
                                             : *actual + " is connected instead of " + *expected;
}

void AccountServer::disconnect_account(const std::string& account) {
  const std::lock_guard lock(mutex_);
  close_connection(socket_by_account_.at(account));
}

void AccountServer::run_event_loop(const std::stop_token& stop) {
  std::array<epoll_event, 256> events{};
  while (!stop.stop_requested()) {
    const int event_count = ::epoll_wait(epoll_.get(), events.data(), events.size(), 20);
    const std::lock_guard lock(mutex_);
    accept_connections();
    for (int i = 0; i < event_count; ++i) {
      read_socket(events.at(static_cast<std::size_t>(i)).data.fd);
    }
  }
}

void AccountServer::accept_connections() {
  while (FileDescriptor socket{
      ::accept4(listen_socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)}) {
    const int fd = socket.get();
    add_to_epoll(epoll_, fd);
    connection_by_socket_[fd] = {std::move(socket)};
  }
}

void AccountServer::read_socket(int socket) {
  const auto entry = connection_by_socket_.find(socket);
  if (entry == connection_by_socket_.end()) {
    return;
  }
  Connection& connection = entry->second;
  std::array<char, 256> buffer{};
  const ssize_t bytes_read = ::recv(socket, buffer.data(), buffer.size(), 0);
  if (bytes_read == 0 || (bytes_read < 0 && errno != EAGAIN)) {
    close_connection(socket);
    return;
  }
  if (bytes_read < 0) {
    return;
  }
  connection.login_line.append(buffer.data(), static_cast<std::size_t>(bytes_read));
  if (!connection.login_line.ends_with('\n')) {
    return;
  }
  std::string_view line = connection.login_line;
  const Token token = parse_number<Token>(consume_until(line, ' ')).value_or(0);
  const std::string account(consume_until(line, '\n'));

  // The account's previous connection may have an end-of-file that has not been read yet.
  if (const auto previous = socket_by_account_.find(account);
      previous != socket_by_account_.end()) {
    read_socket(previous->second);
  }
  if (socket_by_account_.contains(account) || token < last_token_by_account_[account]) {
    ++rejected_login_count_;
    close_connection(socket);
    return;
  }
  ++accepted_login_count_;
  connection.account = account;
  socket_by_account_[account] = socket;
  last_token_by_account_[account] = token;
}

void AccountServer::close_connection(int socket) {
  // `close` alone does not remove the socket from epoll while a forked child has a copy of it.
  ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr);
  socket_by_account_.erase(connection_by_socket_.at(socket).account);
  connection_by_socket_.erase(socket);
}

}  // namespace hashring::test
