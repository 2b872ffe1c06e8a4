#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "modules/module_context.h"
#include "node/node_impl.h"
#include "node/options.h"
#include "util/exceptions.h"
#include "util/text.h"

namespace hashring {
namespace {

template <typename Interface>
Choice<Interface> choose_or_default(const Choice<Interface>& choice, const char* default_name) {
  return choice.empty() ? Choice<Interface>(default_name) : choice;
}

void validate_hasher_name(std::string_view name) {
  constexpr std::size_t max_size = 64;
  if (name.empty() || name.size() > max_size || !std::ranges::all_of(name, is_identifier_char)) {
    throw ConfigError(fmt::format("a hasher's name must be 1 to {} letters, digits and ._-, not {}",
                                  max_size, quote(name)));
  }
}

/// Marks a `start` or `stop` as in progress. A concurrent one throws instead of blocking.
class LifecycleGuard {
 public:
  explicit LifecycleGuard(std::atomic_flag& call_active) : call_active_(call_active) {
    if (call_active_.test_and_set()) {
      throw UsageError("another start() or stop() of this node is in progress");
    }
  }
  ~LifecycleGuard() { call_active_.clear(); }
  LifecycleGuard(const LifecycleGuard&) = delete;
  LifecycleGuard& operator=(const LifecycleGuard&) = delete;

 private:
  std::atomic_flag& call_active_;
};

}  // namespace

Node::Impl::Impl(NodeOptions options)
    : options_(std::move(options)),
      log_(make_async_logger(log_executor_, options_.log)),
      weight_(options_.weight) {
  validate_options(options_);
  const Modules modules(options_.module_folders);
  const auto make_context = [&](const Settings& settings) {
    return make_module_context(options_, settings, get_request_timeout(options_.lease), log_);
  };
  hasher_ =
      modules.load(choose_or_default(options_.hasher, HASHRING_DEFAULT_HASHER), make_context({}));
  policy_ = modules.load(choose_or_default(options_.weighting, HASHRING_DEFAULT_WEIGHTING),
                         make_context(options_.weighting_settings));
  store_ = modules.load(options_.store, make_context(options_.store_settings));
  validate_hasher_name(hasher_->name());
}

void Node::Impl::start(Session::StartGoal goal, const std::stop_token& cancel) {
  const LifecycleGuard guard(lifecycle_call_active_);
  // A session remains after a `stop` that timed out. It can be discarded once it has drained.
  if (const auto old_session = get_session();
      old_session && !(old_session->is_drained() && stop_session({}))) {
    throw UsageError("the node has already started");
  }
  const std::shared_ptr<Session> session = create_session();
  try {
    session->start(goal, cancel);
  } catch (...) {
    stop_session(options_.release_timeout);
    throw;
  }
}

std::shared_ptr<Session> Node::Impl::create_session() {
  std::unique_ptr<CrashDetector> crash_detector = make_crash_detector(options_, log_);
  std::random_device random;
  NodeProtocol::Config protocol_config{
      .process = make_process_name(options_),
      .lease = options_.lease,
      .recovery_wait = options_.recovery_wait.value_or(options_.lease),
      .weight = weight_,
      .max_keys = options_.max_keys,
      .crash_lock = crash_detector ? crash_detector->get_lock_id() : "",
      .hasher = std::string(hasher_->name()),
      .hasher_named = !options_.hasher.empty(),
      .seed = std::uniform_int_distribution<std::uint64_t>()(random),
      .log = log_};
  const std::scoped_lock lock(mutex_);
  session_ = std::make_shared<Session>(Session::Config{
      std::move(protocol_config), store_, policy_, holds_, std::move(crash_detector), listeners_,
      workload_, options_.on_renewal, options_.release_timeout});
  return session_;
}

void Node::Impl::stop() {
  if (const auto session = get_session();
      session && session->get_listener_dispatcher().is_dispatcher_thread()) {
    throw UsageError("stop() cannot be called from a listener, because it waits for listeners");
  }
  const LifecycleGuard guard(lifecycle_call_active_);
  if (!stop_session(options_.release_timeout)) {
    throw TimeoutError(fmt::format(
        "the node could not stop within {}: a hold or a listener blocks the release of a range, "
        "which stays claimed until the hold is destroyed or the listener returns",
        to_text(options_.release_timeout)));
  }
}

bool Node::Impl::stop_session(Duration timeout) {
  const std::shared_ptr<Session> session = get_session();
  if (!session) {
    return true;
  }
  if (!session->stop(timeout)) {
    return false;
  }
  weight_ = session->get_stats().weight;
  const std::scoped_lock lock(mutex_);
  session_.reset();
  return true;
}

void Node::Impl::stop_or_detach() noexcept {
  if (!invoke_and_log_errors(log_, "stopping the node", [&] { stop(); })) {
    invoke_and_log_errors(log_, "detaching the session", [&] {
      const std::shared_ptr<Session> session = get_session();
      session->get_listener_dispatcher().flush();
      session->clear_renewal_callback();
      start_thread("hashring-finish", [session] {
        while (!session->stop(std::chrono::hours(1))) {
        }
      }).detach();
    });
  }
  log_executor_->close();
}

void Node::Impl::add_listener(std::shared_ptr<OwnershipListener> listener) {
  const std::scoped_lock lock(mutex_);
  if (session_ || !listener) {
    throw UsageError(listener ? "a listener must be added before start()" : "the listener is null");
  }
  listeners_.push_back(std::move(listener));
}

void Node::Impl::set_workload(std::shared_ptr<const Workload> workload) {
  const std::scoped_lock lock(mutex_);
  workload_ = std::move(workload);
  if (session_) {
    session_->set_workload(workload_);
  }
}

std::shared_ptr<Session> Node::Impl::get_session() const {
  const std::scoped_lock lock(mutex_);
  return session_;
}

Node::Node(NodeOptions options) : impl_(std::make_unique<Impl>(std::move(options))) {}

Node::~Node() { impl_->stop_or_detach(); }

void Node::start(const std::stop_token& cancel) {
  impl_->start(Session::StartGoal::ranges_acquired, cancel);
}

void Node::join(const std::stop_token& cancel) { impl_->start(Session::StartGoal::joined, cancel); }

void Node::stop() { impl_->stop(); }

void Node::add_listener(std::shared_ptr<OwnershipListener> listener) {
  impl_->add_listener(std::move(listener));
}

void Node::set_workload(std::shared_ptr<const Workload> workload) {
  impl_->set_workload(std::move(workload));
}

Hold Node::linger(Point point) const {
  const std::shared_ptr<Session> session = impl_->get_session();
  Hold draining_hold =
      session ? session->get_listener_dispatcher().acquire_draining_hold(point) : Hold();
  if (!draining_hold) {
    throw UsageError(fmt::format(
        "linger(point={}) must be called inside on_released or on_lost, with a point in that "
        "callback's claims",
        point));
  }
  return draining_hold;
}

NodeStats Node::stats() const {
  const std::shared_ptr<Session> session = impl_->get_session();
  return session ? session->get_stats() : NodeStats();
}

}  // namespace hashring
