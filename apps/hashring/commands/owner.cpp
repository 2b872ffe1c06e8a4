#include <fmt/format.h>
#include <hashring/ring_view.h>

#include "commands/key_results.h"
#include "commands/subcommands.h"
#include "config/options.h"
#include "io/output.h"

namespace hashring::command {

void print_owners(const Invocation& invocation) {
  RingView view(make_view_options(invocation));
  const RingState state = view.read();
  const Layout& layout = *state.layout;
  if (layout.ring.empty()) {
    throw Error(
        fmt::format("the ring {} has no working node, so no key has an owner", quote(state.ring)));
  }
  const auto hasher = view.hasher(state);
  if (state.recovery_left) {
    Logger(make_log_handler(invocation))
        .warning("the store is recovering: nodes that have not resumed may still own keys");
  }
  // For each peer, the text that follows the key in a line.
  std::vector<std::string> line_suffixes;
  line_suffixes.reserve(layout.peers.size());
  for (const Peer& peer : layout.peers) {
    line_suffixes.push_back(fmt::format("\t{}\n", to_printable(peer.name.process())));
  }
  // An argument may contain a tab or a newline, but a key from stdin cannot.
  const bool reads_stdin = invocation.arguments.empty();
  const auto append_line = [&](std::string& output, std::string_view key, Point point) {
    if (reads_stdin) {
      output += key;
    } else {
      output += to_printable(key);
    }
    output += line_suffixes[layout.ring.owner(point)];
  };
  print_key_results(invocation.arguments, *hasher, append_line);
}

}  // namespace hashring::command
