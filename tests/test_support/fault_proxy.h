#pragma once

#include <hashring/types.h>

#include <cstdint>
#include <memory>
#include <string>

namespace hashring::test {

/// A TCP proxy from one loopback port to another, which injects network faults. It starts
/// with none. Thread-safe; a fault is in effect when the call returns.
class FaultProxy {
 public:
  enum class Direction : std::uint8_t { requests, replies, both };

  explicit FaultProxy(std::uint16_t server_port);
  ~FaultProxy();
  FaultProxy(const FaultProxy&) = delete;
  FaultProxy& operator=(const FaultProxy&) = delete;

  std::uint16_t get_port() const;
  std::string get_url() const { return "redis://127.0.0.1:" + std::to_string(get_port()); }

  /// Clears every fault. Buffered bytes are delivered, as at the end of a partition.
  void clear_faults();
  /// Delays all bytes by `delay`, in each direction.
  void set_delay(Duration delay);
  /// Buffers bytes and closes instead of forwarding them, on open and new connections.
  void block_traffic(Direction direction = Direction::both);
  /// Never forwards on the open connections again, as when a firewall drops their state. New
  /// connections work.
  void blackhole_connections();
  /// Closes the connection that would forward more than `byte_count` further reply bytes, once.
  void close_after(std::size_t byte_count, bool with_reset = false);
  /// Resets the open connections. New connections work.
  void reset_connections();
  /// Resets the open connections, and stops listening.
  void refuse_connections();

  /// Sends new connections to another server, and leaves the open ones unchanged.
  void redirect_to(std::uint16_t server_port);

  std::uint64_t get_forwarded_byte_count(Direction direction = Direction::both) const;
  std::uint64_t get_accepted_connection_count() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hashring::test
