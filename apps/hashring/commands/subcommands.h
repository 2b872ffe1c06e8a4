#pragma once

#include <array>

#include "config/invocation.h"
#include "config/subcommand_syntax.h"

namespace hashring::command {

// Each function is defined in the source file that is named after its subcommand.
void initialize_ring(const Invocation& invocation);
void run_node(const Invocation& invocation);
void print_ring(const Invocation& invocation);
void print_owners(const Invocation& invocation);
void print_points(const Invocation& invocation);
void watch_ring(const Invocation& invocation);
void set_weight(const Invocation& invocation);
void drain_node(const Invocation& invocation);
void list_modules(const Invocation& invocation);

struct Subcommand {
  SubcommandSyntax syntax;
  /// Returns on success, and throws on failure.
  void (*run)(const Invocation&);
};

inline constexpr auto subcommands = std::to_array<Subcommand>({
    {{.name = "init",
      .usage = "--store URL",
      .summary = "Declare that a ring is new, so that its first node starts without waiting",
      .setting_groups = setting_group::store},
     initialize_ring},
    {{.name = "run",
      .usage = "--store URL --keys SOURCE [-- COMMAND...]",
      .summary = "Join a ring, and work on this node's share of the keys",
      .setting_groups = setting_group::node | setting_group::store | setting_group::hasher},
     run_node},
    {{.name = "print",
      .usage = "--store URL",
      .summary = "Show the replicas, the nodes, and the ranges that wait for a handover",
      .setting_groups = setting_group::store | setting_group::output},
     print_ring},
    {{.name = "owner",
      .usage = "--store URL [KEY...]",
      .summary = "Show each key's node; without keys, read them from stdin",
      .setting_groups = setting_group::store | setting_group::hasher,
      .argument_count = any_argument_count},
     print_owners},
    {{.name = "point",
      .usage = "[KEY...]",
      .summary = "Show each key's point; without keys, read them from stdin",
      .setting_groups = setting_group::hasher,
      .argument_count = any_argument_count},
     print_points},
    {{.name = "watch",
      .usage = "--store URL",
      .summary = "Stream joins, leaves, expiries and handovers",
      .setting_groups = setting_group::store | setting_group::output},
     watch_ring},
    {{.name = "weight",
      .usage = "--store URL NODE WEIGHT",
      .summary = "Change a running node's weight",
      .setting_groups = setting_group::store,
      .argument_count = 2},
     set_weight},
    {{.name = "drain",
      .usage = "--store URL NODE",
      .summary = "Hand over all of a node's keys, and leave it idle",
      .setting_groups = setting_group::store,
      .argument_count = 1},
     drain_node},
    {{.name = "modules", .summary = "List the modules that can be selected by name"}, list_modules},
});

}  // namespace hashring::command
