#include <fmt/format.h>
#include <hashring/ring_view.h>

#include <algorithm>
#include <utility>

#include "modules/module_context.h"
#include "observer/change_notifier.h"
#include "observer/event_builder.h"
#include "observer/member_selection.h"
#include "observer/ring_state_builder.h"
#include "protocol/epoch_recovery.h"
#include "protocol/transactions.h"
#include "util/text.h"

namespace hashring {
namespace {

/// A watch also polls, because the store pushes an expiry only if a live node records it.
constexpr std::chrono::seconds watch_poll_interval(1);
/// The interval between reads that confirm that the server is still the primary. It bounds how long
/// a view can show the stale ring of a demoted primary.
constexpr std::chrono::seconds primary_confirmation_interval(5);
constexpr int max_commit_attempts = 200;

}  // namespace

class RingView::Impl {
 public:
  explicit Impl(ViewOptions options)
      : options_(std::move(options)), log_(options_.log), modules_(options_.module_folders) {
    if (options_.store.empty()) {
      throw ConfigError(
          "ViewOptions::store is not set: specify a store, such as redis://localhost or local");
    }
    validate_ring_name(options_.ring);
    if (!options_.hasher.empty()) {
      hasher_ = modules_.load(options_.hasher, make_context({}));
    }
    store_ = modules_.load(options_.store, make_context(options_.store_settings));
  }

  RingState read_state(const std::stop_token& stop) {
    RingState state = build_ring_state(cache_, refresh_cache(stop));
    state.ring = options_.ring;
    return state;
  }

  std::shared_ptr<const Hasher> get_hasher(const RingState& state) {
    if (hasher_ &&
        (hasher_->name() == state.hasher || (state.hasher.empty() && !options_.hasher.empty()))) {
      return hasher_;
    }
    if (!options_.hasher.empty()) {
      throw ConfigError(fmt::format("the ring {} uses the hasher {}, not {}", quote(state.ring),
                                    quote(state.hasher), quote(hasher_->name())));
    }
    // The store is not trusted, so `state.hasher` must never be loaded as a path.
    if (state.hasher.empty() || !std::ranges::all_of(state.hasher, is_identifier_char)) {
      throw ConfigError(fmt::format(
          "the ring {} has no recorded hasher, and legacy nodes record none: specify the hasher",
          quote(state.ring)));
    }
    hasher_ = modules_.load<Hasher>(state.hasher, make_context({}));
    return hasher_;
  }

  void watch_events(const std::function<void(const RingEvent&)>& on_event,
                    const std::stop_token& stop) {
    RingEventBuilder builder;
    const auto read_events = [&] {
      return builder.build_events(read_changes(builder.make_query(), stop));
    };
    std::vector<RingEvent> events = read_events();
    log_.info(fmt::format("watching the ring {}", quote(options_.ring)));
    ChangeNotifier notifier(*store_, log_);
    for (bool is_store_reachable = true; !stop.stop_requested();) {
      std::ranges::for_each(std::exchange(events, {}), on_event);
      notifier.wait_for_change(watch_poll_interval, stop);
      try {
        events = read_events();
        if (!std::exchange(is_store_reachable, true)) {
          log_.info("the store is reachable again");
        }
      } catch (const Error& error) {
        if (std::exchange(is_store_reachable, false) && !stop.stop_requested()) {
          log_.warning(fmt::format("{}; retrying", error.what()));
        }
      }
    }
  }

  std::vector<NodeName> request_weight(std::string_view node, double weight,
                                       const std::stop_token& stop) {
    // The negated form also rejects NaN.
    if (!(weight >= 0) || weight > 1000) {
      throw ConfigError(fmt::format("weight must be a number from 0 to 1000, not {}", weight));
    }
    for (int attempt = 0; attempt < max_commit_attempts; ++attempt) {
      const RingState state = read_state(stop);
      if (state.recovery_left) {
        throw StoreError(fmt::format(
            "the ring {} is recovering, so its members are not known yet: try again within {}",
            quote(options_.ring), to_text(*state.recovery_left)));
      }
      std::vector<NodeName> selected_nodes = select_members(state, node, weight);
      std::vector<MemberId> member_ids;
      for (const auto& [id, member] : cache_.get_members()) {
        if (std::ranges::contains(selected_nodes, NodeName(id))) {
          member_ids.push_back(id);
        }
      }
      Transaction transaction;
      add_weight_request(transaction, cache_, member_ids, weight);
      if (try_commit(std::move(transaction), stop)) {
        return selected_nodes;
      }
    }
    throw StoreError(fmt::format(
        "request_weight(node={}, weight={}) failed: the layout changed during each of {} attempts",
        quote(node), weight, max_commit_attempts));
  }

  bool initialize_ring(const std::stop_token& stop) {
    for (int attempt = 0; attempt < max_commit_attempts; ++attempt) {
      // Unlike a read, a commit migrates the ring, and begins a new epoch if the store needs one.
      try_commit({}, stop);
      refresh_cache(stop);
      if (cache_.is_verified()) {
        return false;
      }
      if (has_earlier_members(cache_)) {
        throw Error(fmt::format(
            "the ring {} is not new: it is recovering from a data loss, and nodes from before it "
            "may still be working. It recovers automatically, within one lease of a node's start",
            quote(options_.ring)));
      }
      Transaction transaction;
      add_verification(transaction, cache_);
      if (try_commit(std::move(transaction), stop)) {
        return true;
      }
    }
    throw StoreError(
        fmt::format("cannot initialize the ring {}: it changed during each of {} attempts",
                    quote(options_.ring), max_commit_attempts));
  }

 private:
  ModuleContext make_context(const Settings& settings) const {
    return make_module_context(options_, settings, options_.attempt, log_);
  }

  Changes read_changes(Query query, const std::stop_token& stop) {
    const LocalTime now = LocalClock::now();
    query.confirm_primary = now >= next_confirmation_time_;
    Changes changes = store_->read_changes(query, stop);
    if (query.confirm_primary) {
      next_confirmation_time_ = now + primary_confirmation_interval;
    }
    return changes;
  }

  /// Reads until the cache is consistent, which may require a snapshot. Returns the last reply.
  Changes refresh_cache(const std::stop_token& stop) {
    while (true) {
      Query query = cache_.make_query();
      query.all_leases = true;
      Changes changes = read_changes(query, stop);
      cache_.apply_changes(query, changes);
      if (cache_.is_consistent() || query.snapshot) {
        return changes;
      }
    }
  }

  /// Returns whether the transaction was applied.
  bool try_commit(Transaction transaction, const std::stop_token& stop) {
    transaction.query = cache_.make_query();
    transaction.query.confirm_primary = true;
    const CommitResult result = store_->commit(transaction, stop);
    cache_.apply_changes(transaction.query, result.changes);
    return result.status == CommitResult::Status::ok;
  }

  ViewOptions options_;
  Logger log_;
  Modules modules_;
  std::shared_ptr<const Hasher> hasher_;
  std::shared_ptr<MembershipStore> store_;
  MembershipCache cache_;
  LocalTime next_confirmation_time_{};
};

RingView::RingView(ViewOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {}
RingView::~RingView() = default;

RingState RingView::read(const std::stop_token& stop) { return impl_->read_state(stop); }

std::shared_ptr<const Hasher> RingView::hasher(const RingState& state) {
  return impl_->get_hasher(state);
}

bool RingView::initialize_ring(const std::stop_token& stop) { return impl_->initialize_ring(stop); }

void RingView::watch(const std::function<void(const RingEvent&)>& on_event,
                     const std::stop_token& stop) {
  impl_->watch_events(on_event, stop);
}

std::vector<NodeName> RingView::request_weight(std::string_view node, double weight,
                                               const std::stop_token& stop) {
  return impl_->request_weight(node, weight, stop);
}

}  // namespace hashring
