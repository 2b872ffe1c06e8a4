#include "client/resolver.h"

#include <Poco/Net/DNS.h>
#include <hashring/errors.h>
#include <hashring/log.h>

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "util/thread.h"

namespace hashring::redis {
namespace {

struct LookupResult {
  bool is_complete = false;
  std::vector<std::string> addresses;
  /// Applies if `addresses` is empty.
  std::string error_message = "the host has no IP address";
};

struct LookupRegistry {
  std::mutex mutex;
  std::condition_variable_any lookup_completed;
  /// The latest lookup of each host. It is erased when a caller receives its result.
  std::map<std::string, std::shared_ptr<LookupResult>> results_by_host;
};

LookupRegistry& get_lookup_registry() {
  // Never destroyed, because a lookup thread may outlive `main`.
  static LookupRegistry& registry = *new LookupRegistry;
  return registry;
}

void run_lookup(const std::string& host, const HostLookup& lookup,
                const std::shared_ptr<LookupResult>& shared_result) {
  LookupResult result{.is_complete = true};
  try {
    result.addresses = lookup(host);
  } catch (const std::exception& error) {
    result.error_message = error.what();
  }
  LookupRegistry& registry = get_lookup_registry();
  const std::scoped_lock lock(registry.mutex);
  *shared_result = std::move(result);
  registry.lookup_completed.notify_all();
}

}  // namespace

std::vector<std::string> query_system_resolver(const std::string& host) {
  const Poco::Net::HostEntry entry =
      Poco::Net::DNS::hostByName(host, Poco::Net::DNS::DNS_HINT_NONE);
  std::vector<std::string> addresses;
  for (const Poco::Net::IPAddress& address : entry.addresses()) {
    addresses.push_back(address.toString());
  }
  return addresses;
}

std::vector<std::string> resolve_host(const std::string& host, const Deadline& deadline,
                                      const HostLookup& lookup) {
  if (Poco::Net::IPAddress ignored; Poco::Net::IPAddress::tryParse(host, ignored)) {
    return {host};
  }
  LookupRegistry& registry = get_lookup_registry();
  std::unique_lock lock(registry.mutex);
  std::shared_ptr<LookupResult> result = registry.results_by_host[host];
  // A result that completed after its callers timed out may be stale, so it is never reused.
  if (!result || result->is_complete) {
    result = std::make_shared<LookupResult>();
    start_thread("hashring-dns", [=] { run_lookup(host, lookup, result); }).detach();
    registry.results_by_host[host] = result;
  }
  if (!registry.lookup_completed.wait_for(lock, deadline.stop, deadline.get_remaining_time(),
                                          [&] { return result->is_complete; })) {
    throw StoreError("cannot resolve " + quote(host) + ": timed out");
  }
  std::erase_if(registry.results_by_host,
                [&](const auto& entry) { return entry.second == result; });
  if (result->addresses.empty()) {
    throw StoreError("cannot resolve " + quote(host) + ": " + result->error_message);
  }
  return result->addresses;
}

}  // namespace hashring::redis
