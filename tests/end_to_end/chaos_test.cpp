// Runs real node processes against a real Redis server, and injects random faults. Each node
// connects through its own proxy, and has a lease of 1 s or 2 s.
//
// HASHRING_CHAOS_SECONDS sets the duration, and HASHRING_CHAOS_SEED the sequence of faults.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <hashring/ring_view.h>
#include <hashring/settings.h>

#include <csignal>
#include <deque>
#include <random>

#include "protocol/timing.h"
#include "shifted_clocks.h"
#include "test_support/fault_proxy.h"
#include "test_support/fleet.h"
#include "test_support/redis_server.h"
#include "test_support/wait.h"
#include "util/text.h"

namespace hashring::test {
namespace {

constexpr Timing timing{2s};

enum class NodeFault : std::uint8_t {
  block_requests,
  block_replies,
  block_both_directions,
  delay_traffic,
  truncate_reply,
  blackhole_connections,
  reset_connections,
  refuse_connections,
  suspend,
  terminate,
  kill,
};

/// Node faults are drawn uniformly from this list, so a repeated entry is twice as likely.
constexpr std::array node_faults{NodeFault::block_requests,
                                 NodeFault::block_replies,
                                 NodeFault::block_both_directions,
                                 NodeFault::delay_traffic,
                                 NodeFault::truncate_reply,
                                 NodeFault::blackhole_connections,
                                 NodeFault::reset_connections,
                                 NodeFault::refuse_connections,
                                 NodeFault::suspend,
                                 NodeFault::suspend,
                                 NodeFault::terminate,
                                 NodeFault::kill,
                                 NodeFault::kill};
/// The number of leading entries of `node_faults` that do not end the process.
constexpr std::size_t nonfatal_node_fault_count = 10;

enum class StoreFault : std::uint8_t {
  script_flush,
  pause,
  out_of_memory,
  clock_jump,
  flush,
  restart,
  /// Switches to an empty server. The old primary stays writable.
  failover,
  /// A failover, followed by a switch back to the old primary and its stale data.
  failback,
  /// Restores a backup on the primary.
  rollback,
};
constexpr unsigned store_fault_count = std::to_underlying(StoreFault::rollback) + 1;

std::uint64_t get_environment_number(const char* name, std::uint64_t default_value) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? parse_number<std::uint64_t>(value).value() : default_value;
}

struct ResourceUsage {
  explicit ResourceUsage(pid_t pid) {
    constexpr std::string_view memory_field = "RssAnon:";
    const std::filesystem::path proc_directory = fmt::format("/proc/{}", pid);
    descriptor_count =
        std::distance(std::filesystem::directory_iterator(proc_directory / "fd"), {});
    const std::string status = read_file(proc_directory / "status");
    memory_kilobytes = std::stol(status.substr(status.find(memory_field) + memory_field.size()));
  }

  std::ptrdiff_t descriptor_count;
  long memory_kilobytes;
};

/// The configuration and the proxy of one node. Its process is restarted whenever it exits.
struct NodeSlot {
  NodeSlot(const RedisServer& redis, std::string directory)
      : proxy(redis.get_port()), lock_directory(std::move(directory)) {}

  bool has_fault() const { return fault_end_time || is_exit_expected; }

  FaultProxy proxy;
  std::string lock_directory;
  Duration lease = timing.lease;
  /// The proxy's delay while there is no fault.
  Duration base_delay{};
  NodeProcess* node = nullptr;
  std::optional<LocalTime> fault_end_time;
  bool is_exit_expected = false;
};

class Chaos : public testing::Test {
 protected:
  Chaos() {
    restart_server(get_primary());
    RingView({.store = get_primary().get_url()}).initialize_ring();
    // Each lock directory simulates a machine. Machine "c" has only one node, so no other node can
    // detect its crashes through a lock file.
    for (const char* machine : {"a", "a", "b", "b", "c"}) {
      slots_.emplace_back(get_primary(), temp_directory_ / machine);
    }
    slots_[3].lease = timing.lease / 2;
    slots_[4].base_delay = 50ms;
    for (NodeSlot& slot : slots_) {
      slot.proxy.set_delay(slot.base_delay);
      supervise_node(slot);
    }
  }

  Duration draw_duration_below(Duration max_duration) {
    return Duration(generator_() % static_cast<std::uint64_t>(max_duration.count()));
  }

  /// Does nothing until the fault of `slot` is due to end. Then clears it, and restarts the process
  /// if it has exited.
  void supervise_node(NodeSlot& slot) {
    if (slot.fault_end_time && LocalClock::now() < *slot.fault_end_time) {
      return;
    }
    if (std::exchange(slot.fault_end_time, std::nullopt)) {
      slot.proxy.clear_faults();
      slot.proxy.set_delay(slot.base_delay);
    }
    if (slot.node != nullptr && slot.node->is_suspended()) {
      slot.node->resume();
    }
    if (slot.node != nullptr && slot.node->get_process().is_running()) {
      return;
    }
    if (slot.node != nullptr && !std::exchange(slot.is_exit_expected, false)) {
      // A process may exit because of a store error only if it has never joined.
      EXPECT_THAT(slot.node->get_process().read_stderr(),
                  testing::Not(testing::HasSubstr("joined the ring")));
    }
    slot.node = &fleet_.add_node({"--store", slot.proxy.get_url(), "--lock-folder",
                                  slot.lock_directory, "--lease", to_text(slot.lease)});
  }

  void supervise_nodes_for(Duration duration) {
    std::ignore = remains_true_for(duration, [&] {
      std::ranges::for_each(slots_, [&](NodeSlot& slot) { supervise_node(slot); });
      return true;
    });
  }

  /// Ends every node fault, and waits until all keys are owned.
  [[nodiscard]] testing::AssertionResult recover_nodes() {
    for (NodeSlot& slot : slots_) {
      slot.fault_end_time = LocalTime();
    }
    const auto are_all_keys_owned = [&] {
      supervise_nodes_for(1ms);
      return fleet_.are_all_keys_owned();
    };
    return wait_until(are_all_keys_owned, true);
  }

  /// Ends every node fault, and waits until each node has renewed its lease on the primary.
  [[nodiscard]] testing::AssertionResult wait_for_renewals() {
    RingView view({.store = get_primary().get_url()});
    const StoreTime start_time = view.read().now;
    const auto describe_ring = [&] {
      const bool are_all_keys_owned = recover_nodes();
      const RingState state = view.read();
      const auto renewed_count = std::ranges::count_if(state.nodes, [&](const NodeReport& node) {
        return node.live() && state.now - node.heartbeat_age > start_time;
      });
      return fmt::format("all keys owned: {}, recovering: {}, renewed: {} of {}",
                         are_all_keys_owned, state.recovery_left.has_value(), renewed_count,
                         state.nodes.size());
    };
    const testing::AssertionResult result = wait_until(
        describe_ring,
        fmt::format("all keys owned: true, recovering: false, renewed: {0} of {0}", slots_.size()));
    supervise_nodes_for(timing.get_request_timeout());  // Lets the replies reach the nodes.
    return result;
  }

  void inject_node_fault(NodeSlot& slot) {
    using enum FaultProxy::Direction;
    // The first node's process runs for the whole test, so that a resource leak accumulates in it.
    const std::size_t choice_count =
        &slot == &slots_.front() ? nonfatal_node_fault_count : node_faults.size();
    const NodeFault fault = node_faults.at(generator_() % choice_count);
    slot.fault_end_time = LocalClock::now() + draw_duration_below(2 * timing.lease);
    switch (fault) {
      case NodeFault::block_requests:
        return slot.proxy.block_traffic(requests);
      case NodeFault::block_replies:
        return slot.proxy.block_traffic(replies);
      case NodeFault::block_both_directions:
        return slot.proxy.block_traffic(both);
      case NodeFault::delay_traffic:
        return slot.proxy.set_delay(draw_duration_below(timing.get_request_timeout()));
      case NodeFault::truncate_reply:
        return slot.proxy.close_after(generator_() % 300, generator_() % 2 == 0);
      case NodeFault::blackhole_connections:
        return slot.proxy.blackhole_connections();
      case NodeFault::reset_connections:
        return slot.proxy.reset_connections();
      case NodeFault::refuse_connections:
        return slot.proxy.refuse_connections();
      case NodeFault::suspend:
        return slot.node->suspend();
      case NodeFault::terminate:
        slot.is_exit_expected = true;
        return slot.node->get_process().send_signal(SIGTERM);
      case NodeFault::kill:
        slot.is_exit_expected = true;
        return slot.node->kill();
    }
  }

  /// Ensures that one node has a fault and another restarts during the data loss that follows.
  void inject_node_faults_for_data_loss() {
    if (!slots_[1].has_fault()) {
      inject_node_fault(slots_[1]);
    }
    slots_[2].is_exit_expected = true;
    slots_[2].node->kill();
  }

  RedisServer& get_primary() { return servers_.at(primary_index_); }

  /// Sends new connections to the other server. Open connections stay with the old one.
  void switch_primary() {
    primary_index_ = 1 - primary_index_;
    for (NodeSlot& slot : slots_) {
      slot.proxy.redirect_to(get_primary().get_port());
    }
  }

  void restart_server(RedisServer& server) {
    server.kill();
    server.start(server_clocks_.get_environment());
  }

  void inject_clock_jump() {
    const std::chrono::seconds jump = generator_() % 2 == 0 ? 1h : -1h;
    server_clocks_.set_shifts(clock_shift_ + jump);
    supervise_nodes_for(draw_duration_below(2 * timing.lease));
    // Undo a backward jump: tokens increase across a later data loss only if the clock is not
    // behind.
    clock_shift_ = std::max(clock_shift_, clock_shift_ + jump);
    server_clocks_.set_shifts(clock_shift_);
  }

  void inject_store_fault(StoreFault fault) {
    switch (fault) {
      case StoreFault::script_flush:
        get_primary().run_cli({"SCRIPT", "FLUSH"});
        return;
      case StoreFault::pause:
        get_primary().run_cli(
            {"CLIENT", "PAUSE", std::to_string(1 + draw_duration_below(timing.lease) / 1ms)});
        return;
      case StoreFault::out_of_memory:
        get_primary().run_cli({"CONFIG", "SET", "maxmemory", "1"});
        supervise_nodes_for(draw_duration_below(timing.lease));
        get_primary().run_cli({"CONFIG", "SET", "maxmemory", "0"});
        return;
      case StoreFault::clock_jump:
        return inject_clock_jump();
      case StoreFault::flush:
        inject_node_faults_for_data_loss();
        get_primary().run_cli({"FLUSHALL"});
        return;
      case StoreFault::restart:
        inject_node_faults_for_data_loss();
        return restart_server(get_primary());
      case StoreFault::failover:
        restart_server(servers_.at(1 - primary_index_));
        inject_node_faults_for_data_loss();
        return switch_primary();
      // The guarantees assume that a stale copy of the data has members, and is older than their
      // latest renewals. The waits in the next two cases establish that.
      case StoreFault::failback:
        EXPECT_TRUE(wait_for_renewals());
        inject_store_fault(StoreFault::failover);
        EXPECT_TRUE(wait_for_renewals());
        inject_node_faults_for_data_loss();
        return switch_primary();
      case StoreFault::rollback:
        EXPECT_TRUE(wait_for_renewals());
        get_primary().save_backup();
        inject_node_faults_for_data_loss();
        EXPECT_TRUE(wait_for_renewals());
        inject_node_faults_for_data_loss();
        get_primary().restore_backup();
        return;
    }
  }

  /// Injects random node and store faults for `duration`, and returns their number.
  int inject_random_faults(Duration duration) {
    int fault_count = 0;
    for (const LocalTime end_time = LocalClock::now() + duration; LocalClock::now() < end_time;) {
      NodeSlot& slot = slots_[generator_() % slots_.size()];
      if (generator_() % 8 == 0) {
        inject_store_fault(static_cast<StoreFault>(generator_() % store_fault_count));
        ++fault_count;
      } else if (!slot.has_fault()) {
        inject_node_fault(slot);
        ++fault_count;
      }
      supervise_nodes_for(draw_duration_below(1s));
    }
    return fault_count;
  }

  /// Ends every node fault, and measures the first node's process once the ring is idle.
  ResourceUsage measure_idle_resource_usage() {
    EXPECT_TRUE(recover_nodes());
    supervise_nodes_for(timing.lease);
    return ResourceUsage(slots_.front().node->get_process().get_pid());
  }

  const std::uint64_t seed_ = get_environment_number("HASHRING_CHAOS_SEED", 1);
  std::mt19937_64 generator_{seed_};
  ShiftedClocks server_clocks_;
  std::chrono::seconds clock_shift_{};
  std::array<RedisServer, 2> servers_{RedisServer(), RedisServer()};
  std::size_t primary_index_ = 0;
  TempDirectory temp_directory_;
  std::deque<NodeSlot> slots_;
  Fleet fleet_{200, {"--recovery-wait", to_text(timing.lease)}};
};

TEST_F(Chaos, OwnershipStaysExclusiveUnderEachStoreFault) {
  for (unsigned fault = 0; fault < store_fault_count; ++fault) {
    EXPECT_TRUE(wait_for_renewals()) << "before store fault " << fault;
    inject_store_fault(static_cast<StoreFault>(fault));
    supervise_nodes_for(timing.lease / 2);
  }
  EXPECT_TRUE(wait_for_renewals());
  EXPECT_THAT(fleet_.find_violations(), testing::IsEmpty());
}

TEST_F(Chaos, RandomFaultsCauseNoOverlapUnownedKeyOrResourceLeak) {
  SCOPED_TRACE(fmt::format("HASHRING_CHAOS_SEED={}", seed_));
  const Duration duration =
      std::chrono::seconds(get_environment_number("HASHRING_CHAOS_SECONDS", 15));
  ASSERT_TRUE(recover_nodes());
  int fault_count = inject_random_faults(duration / 3);
  const ResourceUsage baseline_usage = measure_idle_resource_usage();
  fault_count += inject_random_faults(duration * 2 / 3);
  const ResourceUsage final_usage = measure_idle_resource_usage();

  EXPECT_TRUE(wait_until([&] { return fleet_.are_all_keys_owned(); }, true));
  EXPECT_THAT(fleet_.find_violations(), testing::IsEmpty());
  // A reconnection during either measurement can change that count by one.
  EXPECT_LE(final_usage.descriptor_count, baseline_usage.descriptor_count + 2);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  EXPECT_LE(final_usage.memory_kilobytes, baseline_usage.memory_kilobytes + 512);
#endif
  fmt::print(
      "{} faults, {} processes, {} acquisitions; descriptors {} then {}, memory {} kB then {} kB\n",
      fault_count, fleet_.get_nodes().size(), fleet_.count_acquisitions(),
      baseline_usage.descriptor_count, final_usage.descriptor_count,
      baseline_usage.memory_kilobytes, final_usage.memory_kilobytes);
}

}  // namespace
}  // namespace hashring::test
