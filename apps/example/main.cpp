// A polling loop that uses the library: each process works on its share of 100 items.
//
//   hashring-example local              (or redis://localhost), in several terminals

#include <hashring/node.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <numeric>
#include <thread>
#include <vector>

namespace {

std::vector<int> get_items() {
  std::vector<int> items(100);
  std::ranges::iota(items, 0);
  return items;
}

// Real work would pass `hold.token()` with its writes, and return early when `hold.stop_token()`
// has a stop request.
void process_item(int /*item*/, const hashring::Hold& /*hold*/) {
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void poll_items(const hashring::Node& node) {
  int processed_count = 0;
  for (const int item : get_items()) {
    // No other node can acquire `item` until `hold` is destroyed.
    if (const hashring::Hold hold = node.hold(item)) {
      process_item(item, hold);
      ++processed_count;
    }
  }
  std::cout << "PID " << ::getpid() << " processed " << processed_count << " items\n" << std::flush;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: hashring-example STORE\n";
    return 2;
  }
  try {
    hashring::Node node({.store = argv[1], .ring = "example-ring"});
    node.start();

    // A signal handler must not call `node`, so it only sets a flag.
    static std::atomic<bool> is_stop_requested = false;
    for (const int signal_number : {SIGINT, SIGTERM}) {
      std::signal(signal_number, [](int /*signal_number*/) { is_stop_requested = true; });
    }
    while (!is_stop_requested) {
      poll_items(node);
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
    }
    node.stop();
  } catch (const std::exception& error) {
    std::cerr << "hashring-example: " << error.what() << '\n';
    return 1;
  }
}
