#include "test_support/fleet.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <set>
#include <stdexcept>
#include <utility>

#include "util/text.h"

namespace hashring::test {
namespace {

/// Returns a field of an event line. The keys here are numbers, so nothing is escaped.
std::string_view get_event_field(std::string_view line, std::string_view name) {
  line.remove_prefix(line.find(fmt::format("\"{}\":", name)) + name.size() + 3);
  line.remove_prefix(line.starts_with('"') ? 1 : 0);
  return line.substr(0, line.find_first_of("\",}"));
}

}  // namespace

Duration get_wall_time() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now().time_since_epoch());
}

void NodeProcess::suspend() {
  process_.send_signal(SIGSTOP);
  suspensions_.emplace_back(get_wall_time(), Duration::max());
}

void NodeProcess::resume() {
  suspensions_.back().second = get_wall_time();
  process_.send_signal(SIGCONT);
}

void NodeProcess::kill() {
  // Read the clock first: another node may take over before this thread runs again.
  const Duration kill_time = is_suspended() ? suspensions_.back().first : get_wall_time();
  process_.send_signal(SIGKILL);
  process_.wait_for_exit();
  read_ownerships();
  for (const auto& [key, index] : std::exchange(owned_keys_, {})) {
    ownerships_[index].end = kill_time;
  }
}

std::size_t NodeProcess::count_owned_keys() {
  read_ownerships();
  return owned_keys_.size();
}

const std::vector<NodeProcess::Ownership>& NodeProcess::read_ownerships() {
  std::ifstream file(process_.get_stdout_path());
  file.seekg(read_offset_);
  for (std::string line; std::getline(file, line) && !file.eof();) {
    read_offset_ += static_cast<std::streamoff>(line.size()) + 1;
    apply_event_line(line);
  }
  return ownerships_;
}

void NodeProcess::apply_event_line(std::string_view line) {
  const std::string key(get_event_field(line, "key"));
  const std::string_view event = get_event_field(line, "event");
  const Token token = parse_number<Token>(get_event_field(line, "token")).value();
  Duration time(parse_number<Duration::rep>(get_event_field(line, "time_us")).value());
  if (owned_keys_.contains(key) == (event == "acquired")) {
    throw std::runtime_error(
        fmt::format("an event does not alternate with the previous one of its key: {}", line));
  }
  if (event == "acquired") {
    owned_keys_[key] = ownerships_.size();
    ownerships_.push_back({key, token, time});
    return;
  }
  // A suspended process does no work, so what it ends on resuming ended at the suspension.
  for (const auto& [suspend_time, resume_time] : suspensions_) {
    time = time >= suspend_time && time - std::chrono::milliseconds(500) < resume_time
               ? suspend_time
               : time;
  }
  Ownership& ownership = ownerships_[owned_keys_.extract(key).mapped()];
  ownership.end = time;
  ownership.lost = event == "lost";
}

NodeProcess& Fleet::add_node(const std::vector<std::string>& flags,
                             std::vector<std::string> environment) {
  std::vector<std::string> command{
      hashring_command, "run", "--work", "events", "--keys", fmt::format("0..{}", key_count_ - 1)};
  command.append_range(common_flags_);
  command.append_range(flags);
  return nodes_.emplace_back(ProcessOptions{command, std::move(environment)});
}

bool Fleet::are_all_keys_owned() {
  std::multiset<std::string_view> keys;
  for (NodeProcess& node : nodes_) {
    if (!node.get_process().is_running() || node.is_suspended()) {
      continue;
    }
    if (node.count_owned_keys() == 0) {
      return false;
    }
    for (const NodeProcess::Ownership& ownership : node.read_ownerships()) {
      if (ownership.end == Duration::max()) {
        keys.insert(ownership.key);
      }
    }
  }
  return keys.size() == key_count_ && std::ranges::adjacent_find(keys) == keys.end();
}

std::vector<std::string> Fleet::find_violations() {
  std::map<std::string, std::vector<NodeProcess::Ownership>> ownerships_by_key;
  for (NodeProcess& node : nodes_) {
    for (const NodeProcess::Ownership& ownership : node.read_ownerships()) {
      ownerships_by_key[ownership.key].push_back(ownership);
    }
  }
  // In the order of their tokens, ownerships must follow one another in time.
  std::vector<std::string> violations;
  for (auto& [key, history] : ownerships_by_key) {
    std::ranges::sort(history, {}, &NodeProcess::Ownership::token);
    for (std::size_t i = 1; i < history.size(); ++i) {
      const NodeProcess::Ownership& previous = history[i - 1];
      if (previous.token == history[i].token || previous.end > history[i].start) {
        violations.push_back(fmt::format(
            "key {}: token {} lasted until {}, and token {} began at {}", key, previous.token,
            previous.end.count(), history[i].token, history[i].start.count()));
      }
    }
  }
  return violations;
}

std::size_t Fleet::count_acquisitions() {
  std::size_t count = 0;
  for (NodeProcess& node : nodes_) {
    count += node.read_ownerships().size();
  }
  return count;
}

Duration Fleet::get_last_acquisition_time() {
  Duration last{};
  for (NodeProcess& node : nodes_) {
    last =
        node.read_ownerships().empty() ? last : std::max(last, node.read_ownerships().back().start);
  }
  return last;
}

}  // namespace hashring::test
