#include "harness/redis_usage.h"

#include "harness/throw_unless.h"
#include "harness/timing.h"

namespace hashring::bench {

RedisUsageMeter::RedisUsageMeter(BenchStore& store)
    : connection_(store), initial_usage_(read_total_usage()) {}

double RedisUsageMeter::get_elapsed_seconds() const {
  return to_seconds(LocalClock::now() - start_time_);
}

RedisUsage RedisUsageMeter::read_usage() {
  const RedisUsage total_usage = read_total_usage();
  return {.network_bytes = total_usage.network_bytes - initial_usage_.network_bytes,
          .cpu_ms = total_usage.cpu_ms - initial_usage_.cpu_ms};
}

RedisUsage RedisUsageMeter::read_total_usage() {
  const std::string info = connection_.execute_command({"INFO", "stats"}).get_string() +
                           connection_.execute_command({"INFO", "cpu"}).get_string();
  const auto parse_field = [&](std::string_view prefix) {
    const std::size_t offset = info.find(prefix);
    throw_unless(offset != std::string::npos, "the reply to INFO has no field \"{}\"", prefix);
    return std::stod(info.substr(offset + prefix.size()));
  };
  return {.network_bytes =
              parse_field("total_net_input_bytes:") + parse_field("total_net_output_bytes:"),
          .cpu_ms = 1e3 * (parse_field("used_cpu_sys:") + parse_field("used_cpu_user:"))};
}

}  // namespace hashring::bench
