#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstdlib>
#include <string>

namespace hashring::test {

/// Checks a RapidCheck property. The seed is fixed, unless the environment sets RC_PARAMS.
template <typename Property>
void check_property(Property property) {
  ::setenv("RC_PARAMS", "seed=1 max_success=200", 0);  // NOLINT(concurrency-mt-unsafe)
  EXPECT_TRUE(rc::check(property));
}

}  // namespace hashring::test
