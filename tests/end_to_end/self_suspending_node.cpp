// Usage: self_suspending_node STORE LOCK_DIRECTORY
//
// Joins the ring with a lease of 2 s, and suspends itself with SIGSTOP. After SIGCONT, it prints
// the results of its first ownership queries, and then whether it acquires ranges again.

#include <hashring/node.h>

#include <csignal>
#include <iostream>

#include "test_support/poll.h"

int main(int argc, char** argv) try {
  using namespace hashring::test;
  if (argc != 3) {
    return 2;
  }
  hashring::Node node({.store = argv[1], .lease = 2s, .recovery_wait = 0s, .lock_folder = argv[2]});
  node.start();
  int owned_key = 0;
  while (!node.contains(owned_key)) {
    ++owned_key;
  }
  {
    const hashring::Hold hold = node.hold(owned_key);
    std::raise(SIGSTOP);
    const bool contains_key = node.contains(owned_key);
    std::cout << "contains " << contains_key << ", valid " << hold.valid() << '\n';
  }
  std::cout << "reacquired " << poll_until([&] { return !node.ranges().empty(); }) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
