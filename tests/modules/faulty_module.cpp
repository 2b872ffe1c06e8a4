// An invalid module. With WITH_ENTRY it has the wrong ABI version, and otherwise no entry symbol.

#include <hashring/module.h>

#ifdef WITH_ENTRY
// The other fields are null, so a loader that uses them before checking the version crashes.
extern "C" [[gnu::visibility("default")]] const hashring::ModuleEntry* hashring_module() {
  static constexpr hashring::ModuleEntry entry{hashring::module_abi + 1, {}, {}, {}, {}};
  return &entry;
}
#endif
