#include "baselines/python_peer.h"

#include <hashring/log.h>

#include <iterator>
#include <sstream>

#include "harness/throw_unless.h"
#include "test_support/legacy_peer.h"
#include "test_support/process.h"

namespace hashring::bench {

std::vector<double> run_python_peer(const ScenarioRun& run, std::vector<std::string> arguments,
                                    std::string stdin_text) {
  static const bool is_package_available = [&] {
    const bool is_available = test::LegacyPeer::is_real_package_available();
    if (!is_available) {
      run.log_progress("skipping the Python peer: cannot import redis_hashring (set PYTHONPATH)");
    }
    return is_available;
  }();
  if (!is_package_available) {
    return {};
  }
  arguments.insert(arguments.begin(),
                   {"/usr/bin/python3", HASHRING_SOURCE_DIR "/bench/baselines/python_peer.py"});
  const test::ProcessResult result = test::run_process(
      {.command = std::move(arguments), .input = std::move(stdin_text)}, std::chrono::minutes(5));
  throw_unless(result.exit_code == 0, "python_peer.py exited with code {}; stderr: {}",
               result.exit_code, quote(result.stderr_text));
  std::istringstream samples(result.stdout_text);
  return {std::istream_iterator<double>(samples), {}};
}

}  // namespace hashring::bench
