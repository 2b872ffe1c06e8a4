#include "protocol/transactions.h"

#include <algorithm>

#include "protocol/record_codec.h"

namespace hashring {
namespace {

/// Makes `transaction` fail if the header was rewritten, which happens when the epoch is verified
/// or the hasher is set.
void require_same_header(Transaction& transaction, const MembershipCache& cache) {
  transaction.conditions.push_back({header_key, cache.get_header_revision()});
}

void add_header(Transaction& transaction, const MembershipCache& cache) {
  transaction.writes.push_back({header_key, encode_header(cache.get_cursor().epoch)});
}

}  // namespace

void require_same_layout(Transaction& transaction, const MembershipCache& cache) {
  transaction.conditions.push_back({layout_key, cache.get_layout_revision()});
}

void add_layout_change(Transaction& transaction) {
  if (!std::ranges::contains(transaction.writes, std::string_view(layout_key), &Write::key)) {
    transaction.writes.push_back({layout_key, ""});
  }
}

void add_join(Transaction& transaction, const MembershipCache& cache) {
  require_same_header(transaction, cache);
  add_layout_change(transaction);
  // The first member determines the hasher. Rewriting the header makes concurrent joins fail, since
  // they may use another hasher.
  if (cache.get_members().empty()) {
    require_same_layout(transaction, cache);
    add_header(transaction, cache);
  }
}

void add_resume(Transaction& transaction, const MembershipCache& cache, const MemberId& id) {
  require_same_header(transaction, cache);
  // A delayed resume must not recreate a member that has since departed.
  transaction.conditions.push_back({make_key(departure_key_prefix, id), 0});
  add_layout_change(transaction);
}

void add_removal(Transaction& transaction, const MembershipCache& cache, const MemberId& id,
                 const char* reason) {
  add_layout_change(transaction);
  transaction.writes.push_back({id, std::nullopt, reason});
  if (cache.get_weight_requests().contains(id)) {
    transaction.writes.push_back({make_key(weight_key_prefix, id)});
  }
}

void add_departure(Transaction& transaction, const MembershipCache& cache, const MemberId& id,
                   const DepartureRecord& departure) {
  require_same_header(transaction, cache);
  add_removal(transaction, cache, id, reason_left);
  transaction.writes.push_back({make_key(departure_key_prefix, id), encode_departure(departure)});
}

void add_verification(Transaction& transaction, const MembershipCache& cache) {
  require_same_header(transaction, cache);
  require_same_layout(transaction, cache);
  add_layout_change(transaction);
  add_header(transaction, cache);
  for (const MemberId& id : cache.get_awaited_members()) {
    transaction.writes.push_back({id, std::nullopt, reason_expired});
  }
  for (const auto& [id, departure] : cache.get_departures()) {
    transaction.writes.push_back({make_key(departure_key_prefix, id)});
  }
  for (const auto& [id, request] : cache.get_weight_requests()) {
    if (cache.find_member(id) == nullptr) {
      transaction.writes.push_back({make_key(weight_key_prefix, id)});
    }
  }
}

void add_weight_request(Transaction& transaction, const MembershipCache& cache,
                        std::span<const MemberId> members, double weight) {
  // Without this condition, two concurrent drains could leave no working node.
  require_same_layout(transaction, cache);
  add_layout_change(transaction);
  for (const MemberId& id : members) {
    transaction.writes.push_back({make_key(weight_key_prefix, id), encode_weight_request(weight)});
  }
}

}  // namespace hashring
