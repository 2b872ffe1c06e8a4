#include "test_support/redis_server.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>
#include <mutex>
#include <random>
#include <stdexcept>

#include "test_support/poll.h"
#include "util/file_descriptor.h"

namespace hashring::test {
namespace {

/// Returns whether `operation` (bind or connect) succeeds on a new socket for the loopback port.
bool try_socket_operation(int type, std::uint16_t port, decltype(&::connect) operation,
                          FileDescriptor& socket) {
  socket = FileDescriptor(::socket(AF_INET, type | SOCK_CLOEXEC, 0));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  return operation(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

std::uint16_t reserve_free_port() {
  // Ports below the kernel's ephemeral range stay free while a server restarts. Holding the UDP
  // port of the same number reserves it against concurrent tests.
  static std::mutex mutex;
  static std::vector<FileDescriptor> reserved;
  const std::scoped_lock lock(mutex);
  std::random_device random;
  while (true) {
    const auto port = std::uniform_int_distribution<std::uint16_t>(12000, 21999)(random);
    FileDescriptor udp;
    FileDescriptor tcp;
    if (try_socket_operation(SOCK_DGRAM, port, ::bind, udp) &&
        try_socket_operation(SOCK_STREAM, port, ::bind, tcp)) {
      reserved.push_back(std::move(udp));
      return port;
    }
  }
}

bool is_listening(std::uint16_t port) {
  FileDescriptor socket;
  return try_socket_operation(SOCK_STREAM, port, ::connect, socket);
}

RedisServer::RedisServer(std::vector<std::string> options, std::string_view config)
    : port_(reserve_free_port()), options_(std::move(options)) {
  directory_.write_file("redis.conf", config);
  start();
}

void RedisServer::start(const std::vector<std::string>& environment) {
  const char* program = std::getenv("HASHRING_TEST_REDIS_SERVER");  // NOLINT(concurrency-mt-unsafe)
  std::vector<std::string> command{program != nullptr ? program : "redis-server",
                                   directory_ / "redis.conf",
                                   "--port",
                                   std::to_string(port_),
                                   "--bind",
                                   "127.0.0.1",
                                   "--save",
                                   "",
                                   "--dir",
                                   directory_.get_path()};
  command.append_range(options_);
  process_.emplace(ProcessOptions{command, environment});
  if (!poll_until([&] { return is_listening(port_) || !process_->is_running(); }) ||
      !process_->is_running()) {
    throw std::runtime_error(command.front() + " did not start: " + process_->read_stdout() +
                             process_->read_stderr());
  }
}

void RedisServer::save_backup() const {
  run_cli({"-n", "15", "FLUSHDB"});
  run_cli(
      {"EVAL",
       "for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('COPY', key, key, 'DB', 15) "
       "end",
       "0"});
}

void RedisServer::restore_backup() const { run_cli({"SWAPDB", "0", "15"}); }

void RedisServer::kill() { process_.reset(); }

std::string RedisServer::run_cli(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(),
                   {"redis-cli", "-h", "127.0.0.1", "-p", std::to_string(port_)});
  std::string output = run_process({arguments}).stdout_text;
  if (output.ends_with('\n')) {
    output.pop_back();
  }
  return output;
}

}  // namespace hashring::test
