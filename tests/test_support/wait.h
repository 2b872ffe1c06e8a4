#pragma once

#include <gmock/gmock.h>
#include <hashring/settings.h>

#include <type_traits>

#include "test_support/poll.h"

namespace hashring::test {

/// Compares `value` with `expected`, which is a GoogleMock matcher or a plain value. A mismatch
/// describes both.
template <typename Value, typename Expected>
testing::AssertionResult match_value(const Value& value, const Expected& expected) {
  const auto matcher = testing::MatcherCast<const Value&>(expected);
  if (matcher.Matches(value)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "expected a value that " << testing::DescribeMatcher<const Value&>(matcher)
         << "; the last value was " << testing::PrintToString(value);
}

/// Polls `get_value` until the value matches `expected`. A timeout reports the last value.
///
///     ASSERT_TRUE(wait_until([&] { return node.node_count(); }, 2));
///     ASSERT_TRUE(wait_until([&] { return host.read_stderr(); }, HasSubstr("joined")));
template <typename GetValue, typename Expected>
[[nodiscard]] testing::AssertionResult wait_until(GetValue get_value, const Expected& expected,
                                                  Duration timeout = default_timeout) {
  static_assert(!std::is_convertible_v<Expected, Duration>, "wrap an expected duration in Eq()");
  testing::AssertionResult result = testing::AssertionSuccess();
  if (!poll_until([&] { return bool(result = match_value(get_value(), expected)); }, timeout)) {
    result << " (timed out after " << to_text(timeout) << ")";
  }
  return result;
}

/// Polls `get_value` for all of `duration`. Fails with the first value that does not match
/// `expected`.
template <typename GetValue, typename Expected = bool>
[[nodiscard]] testing::AssertionResult remains_true_for(Duration duration, GetValue get_value,
                                                        const Expected& expected = true) {
  testing::AssertionResult result = testing::AssertionSuccess();
  std::ignore =
      poll_until([&] { return !(result = match_value(get_value(), expected)); }, duration);
  return result;
}

}  // namespace hashring::test
