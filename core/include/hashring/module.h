#pragma once

#include <hashring/export.h>
#include <hashring/log.h>
#include <hashring/settings.h>
#include <hashring/types.h>

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace hashring {

/// Incremented whenever modules that were built against older headers become incompatible.
inline constexpr std::uint32_t module_abi = 2;

/// The argument of a module's constructor, which throws `ConfigError` for any value that it cannot
/// use.
struct ModuleContext {
  /// The whole string that selected the module, such as `file:/etc/keys`.
  std::string spec{};
  /// The part of `spec` after the first colon, such as `/etc/keys`.
  std::string argument{};
  /// The module's own settings.
  Settings settings{};
  std::string ring{};
  /// The URL and the settings of the ring's store, for a module that reads from the same server.
  std::string store{};
  Settings store_settings{};
  /// The timeout of one round trip to a server. It applies separately to connecting and to
  /// authenticating.
  Duration attempt = std::chrono::seconds(3);
  Logger log{};
};

/// The result of a module's entry function. The loader checks `abi` before it reads other fields.
struct ModuleEntry {
  std::uint32_t abi;
  const char* kind;
  const char* summary;
  /// Optional. Returns whether the module handles a `spec` that does not start with its name, such
  /// as `0..99`.
  bool (*accepts)(const char* spec);
  /// Returns a new object, as a pointer to the interface of `kind`.
  void* (*create)(const ModuleContext* context);
};

/// Selects an implementation of `Interface`: either a module, by a name or path with an optional
/// argument after a colon, or an object that the application provides.
template <typename Interface>
struct Choice {
  Choice() = default;
  Choice(const char* text) : spec(text) {}
  Choice(std::string text) : spec(std::move(text)) {}
  template <std::derived_from<Interface> Implementation>
  Choice(std::shared_ptr<Implementation> instance) : object(std::move(instance)) {}

  bool empty() const { return spec.empty() && !object; }

  std::string spec;
  std::shared_ptr<Interface> object;
};

struct ModuleInfo {
  std::string kind;
  std::string name;
  /// The module's description, or the error message if it cannot be loaded.
  std::string summary;
  std::filesystem::path path;
};

/// Finds and loads modules. A name resolves to the first `<kind>-<name>.so` in `directories`, and
/// then in the `hashring` directory next to the library. A module is never unloaded.
class HASHRING_EXPORT Modules {
 public:
  explicit Modules(const std::vector<std::filesystem::path>& directories = {});

  /// Returns `choice.object` if it is set, and otherwise creates an object of the module that
  /// `choice.spec` names. Sets `spec` and `argument` of `context`. Throws `ConfigError`.
  template <typename Interface>
  std::shared_ptr<Interface> load(const Choice<Interface>& choice,
                                  ModuleContext context = {}) const {
    if (choice.object) {
      return choice.object;
    }
    context.spec = choice.spec;
    return std::shared_ptr<Interface>(static_cast<Interface*>(create(Interface::kind, context)));
  }

  /// Returns every module that a name resolves to, sorted by kind and name.
  std::vector<ModuleInfo> list() const;

 private:
  void* create(std::string_view kind, ModuleContext& context) const;

  std::vector<std::filesystem::path> directories_;
};

/// Builds the entry of a module. `Type` is constructed from a `ModuleContext` if it accepts one,
/// and may define `static bool accepts(const char* spec)`.
template <typename Interface, std::derived_from<Interface> Type>
constexpr ModuleEntry module_entry(const char* summary) {
  ModuleEntry entry{module_abi, Interface::kind, summary, nullptr, nullptr};
  if constexpr (requires { &Type::accepts; }) {
    entry.accepts = &Type::accepts;
  }
  entry.create = [](const ModuleContext* context) -> void* {
    if constexpr (std::is_constructible_v<Type, const ModuleContext&>) {
      return static_cast<Interface*>(new Type(*context));
    } else {
      context->settings.allow_only({});
      return static_cast<Interface*>(new Type());
    }
  };
  return entry;
}

}  // namespace hashring

/// Defines the entry function of a module that implements `Interface` with `Type`. Use it once in
/// each shared object.
#define HASHRING_MODULE(Interface, Type, summary)                                   \
  extern "C" HASHRING_EXPORT const hashring::ModuleEntry* hashring_module() {       \
    static constexpr auto entry = hashring::module_entry<Interface, Type>(summary); \
    return &entry;                                                                  \
  }
