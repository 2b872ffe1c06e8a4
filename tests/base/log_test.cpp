#include <gtest/gtest.h>
#include <hashring/log.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace hashring::test {
namespace {

TEST(QuoteTest, ProducesSingleLineJsonString) {
  EXPECT_EQ(quote(""), R"("")");
  EXPECT_EQ(quote("a \"b\"\\\n\x1b"), R"("a \"b\"\\\n\u001b")");
  EXPECT_EQ(quote(std::string("a\0b", 3)), R"("a\u0000b")");
  EXPECT_EQ(quote("ключ 鍵 🔑"), "\"ключ 鍵 🔑\"");
  EXPECT_EQ(quote("a\xFFz"), "\"a\uFFFDz\"");
}

/// Logs to a pipe that has no reader, while SIGPIPE would end the process. Then exits with 0.
[[noreturn]] void log_to_closed_pipe() {
  sigset_t empty_mask;
  ::sigemptyset(&empty_mask);
  ::pthread_sigmask(SIG_SETMASK, &empty_mask, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  std::array<int, 2> descriptors{};
  if (::pipe(descriptors.data()) != 0) {
    ::_exit(1);
  }
  ::close(descriptors[0]);
  ::dup2(descriptors[1], STDERR_FILENO);
  Logger(stderr_log()).error("message");
  ::_exit(0);
}

TEST(StderrLogTest, ClosedPipeDoesNotRaiseSigpipe) {
  EXPECT_EXIT(log_to_closed_pipe(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace hashring::test
