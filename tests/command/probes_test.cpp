// Unit tests of the node states that are too brief to observe reliably over HTTP.

#include "http/probes.h"

#include <gtest/gtest.h>

namespace hashring::command {
namespace {

std::string format_response(const HttpResponse& response) {
  return std::to_string(response.status) + " " + response.body;
}

TEST(ProbesTest, LivenessFailsWhileReleaseIsStuck) {
  NodeStats stats;
  EXPECT_EQ(format_response(check_liveness(stats)), "200 ok\n");
  stats.stuck_releases = 2;
  EXPECT_EQ(format_response(check_liveness(stats)), "503 stuck releases: 2\n");
}

TEST(ProbesTest, ReadinessSucceedsOnlyWhileSettledAndNotStopping) {
  NodeStats stats;
  EXPECT_EQ(format_response(check_readiness(stats)), "503 not in the ring\n");
  stats.member = "host:1:0000000a";
  stats.lease_left = std::chrono::seconds(1);
  EXPECT_EQ(format_response(check_readiness(stats)), "503 waiting for ranges\n");
  stats.settled = true;
  EXPECT_EQ(format_response(check_readiness(stats)), "200 ok\n");
  stats.stopping = true;
  EXPECT_EQ(format_response(check_readiness(stats)), "503 stopping\n");
}

}  // namespace
}  // namespace hashring::command
