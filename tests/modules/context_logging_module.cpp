#include <hashring/hasher.h>
#include <hashring/module.h>

namespace {

/// Logs the store's URL and one store setting from the context that it is constructed with.
class ContextLoggingHasher final : public hashring::Hasher {
 public:
  explicit ContextLoggingHasher(const hashring::ModuleContext& context) {
    context.log.info("store=" + context.store);
    context.log.info("password-file=" + context.store_settings.text("password-file").value_or(""));
  }

  std::string_view name() const noexcept override { return "context_logging"; }
  hashring::Point ring_point(std::string_view /*key*/) const noexcept override { return 0; }
};

}  // namespace

HASHRING_MODULE(hashring::Hasher, ContextLoggingHasher, "Logs its module context")
