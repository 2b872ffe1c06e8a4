#include <hashring/errors.h>
#include <hashring/workload.h>

#include <limits>

#include "test_support/matchers.h"

namespace hashring::test {
namespace {

TEST(Workload, SortsPointsTogetherWithCosts) {
  const Workload workload({30, 10, 20}, {4, 1, 2});
  EXPECT_THAT(std::vector(workload.points().begin(), workload.points().end()),
              testing::ElementsAre(10, 20, 30));
  EXPECT_EQ(workload.cost_of_first(0), 0);
  EXPECT_EQ(workload.cost_of_first(2), 3);
  EXPECT_EQ(workload.cost_of_first(3), 7);
}

TEST(Workload, UsesUnitCostsWhenAllCostsAreEqual) {
  for (const auto& costs : {std::vector<float>{}, {0, 0, 0}, {5, 5, 5}}) {
    const Workload workload({7, 7, 1}, costs);
    EXPECT_EQ(workload.points().front(), 1);
    EXPECT_EQ(workload.cost_of_first(3), 3);
  }
}

TEST(Workload, RejectsWrongCostCountAndNegativeOrNonFiniteCosts) {
  const auto make_constructor_call = [](const std::vector<float>& costs) {
    return [costs] { return Workload({1, 2}, costs); };
  };
  EXPECT_THAT(make_constructor_call({1}), throws_with_message<ConfigError>("2 points and 1 costs"));
  EXPECT_THAT(make_constructor_call({1, -1}), throws_with_message<ConfigError>("cost is -1"));
  EXPECT_THAT(make_constructor_call({1, std::numeric_limits<float>::infinity()}),
              throws_with_message<ConfigError>("cost is inf"));
  EXPECT_THAT(make_constructor_call({std::numeric_limits<float>::quiet_NaN(), 1}),
              throws_with_message<ConfigError>("cost is nan"));
}

}  // namespace
}  // namespace hashring::test
