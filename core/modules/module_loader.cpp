#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/module.h>

#include <algorithm>
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#include <map>

#include "util/signal_mask.h"
#include "util/text.h"

namespace hashring {
namespace {

namespace fs = std::filesystem;

constexpr const char* entry_symbol = "hashring_module";

/// Resolved when the library is loaded, because the library's path may be relative to the initial
/// working directory.
const fs::path shipped_module_directory = [] {
  std::error_code ignored_error;
  return fs::absolute(boost::dll::this_line_location(ignored_error), ignored_error).parent_path() /
         "hashring";
}();

const ModuleEntry& open_module(const fs::path& path) {
  const std::string quoted_path = quote(path.string());
  std::error_code error;
  if (!fs::is_regular_file(path, error)) {
    throw ConfigError(fmt::format("cannot load the module {}: no such file", quoted_path));
  }
  // A module is never unloaded, because its objects and exceptions may outlive any handle to it.
  const auto mode = static_cast<boost::dll::load_mode::type>(RTLD_NOW | RTLD_NODELETE);
  // The static initializers of a module's dependencies may change the signal mask. For example,
  // Poco blocks SIGPIPE.
  const SignalMaskGuard mask_guard;
  const boost::dll::shared_library library(fs::absolute(path), error, mode);
  if (error) {
    const char* cause = ::dlerror();  // NOLINT(concurrency-mt-unsafe): thread-local in glibc.
    throw ConfigError(fmt::format("{} is not a hashring module: {}", quoted_path,
                                  cause != nullptr ? cause : error.message()));
  }
  if (!library.has(entry_symbol)) {
    throw ConfigError(fmt::format("{} is not a hashring module: it does not export {}", quoted_path,
                                  entry_symbol));
  }
  const ModuleEntry& entry = *library.get<const ModuleEntry*()>(entry_symbol)();
  if (entry.abi != module_abi) {
    throw ConfigError(fmt::format("{} has ABI version {}, and this release needs {}: rebuild it",
                                  quoted_path, entry.abi, module_abi));
  }
  return entry;
}

/// Maps a module's kind and name to its path.
using ModuleFiles = std::map<std::pair<std::string, std::string>, fs::path>;

/// Lists the files named `<kind>-<name>.so`. Earlier `directories` take precedence.
ModuleFiles find_module_files(const std::vector<fs::path>& directories) {
  ModuleFiles files;
  for (const fs::path& directory : directories) {
    std::error_code ignored_error;
    for (const auto& file : fs::directory_iterator(directory, ignored_error)) {
      const std::string stem = file.path().stem();
      std::string_view name = stem;
      const std::string_view kind = consume_until(name, '-');
      if (file.path().extension() == ".so" && !name.empty()) {
        files.try_emplace({std::string(kind), std::string(name)}, file.path());
      }
    }
  }
  return files;
}

/// Returns the path of the module with this `kind` and `name`, or else of the first module of this
/// `kind` that accepts `spec`. Throws `ConfigError` if there is none.
fs::path resolve_module_path(const ModuleFiles& files, std::string_view kind, std::string_view name,
                             const std::string& spec) {
  if (const auto match = files.find({std::string(kind), std::string(name)}); match != files.end()) {
    return match->second;
  }
  std::vector<std::string> available_names;
  for (const auto& [key, path] : files) {
    const auto& [module_kind, module_name] = key;
    if (module_kind != kind) {
      continue;
    }
    try {
      const ModuleEntry& entry = open_module(path);
      if (entry.accepts != nullptr && entry.accepts(spec.c_str())) {
        return path;
      }
      available_names.push_back(module_name);
    } catch (const ConfigError&) {
      available_names.push_back(module_name + " [cannot be loaded]");
    }
  }
  // `spec` may be a mistyped URL, so the message omits the part that may hold a password.
  const std::string_view redacted_name = name.substr(name.rfind('@') + 1);
  throw ConfigError(fmt::format(
      "unknown {} {} (found: {})", kind == "keys" ? "key source" : kind, quote(redacted_name),
      available_names.empty() ? "none" : fmt::to_string(fmt::join(available_names, ", "))));
}

}  // namespace

Modules::Modules(const std::vector<fs::path>& directories) {
  for (const fs::path& directory : directories) {
    if (std::error_code ignored_error; !fs::is_directory(directory, ignored_error)) {
      throw ConfigError(
          fmt::format("the module directory {} does not exist", quote(directory.string())));
    }
    directories_.push_back(fs::absolute(directory));
  }
  directories_.push_back(shipped_module_directory);
}

void* Modules::create(std::string_view kind, ModuleContext& context) const {
  std::string_view argument = context.spec;
  const std::string_view name = consume_until(argument, ':');
  context.argument = argument;
  const bool is_path = name.starts_with('/') || name.starts_with("./") ||
                       (name.ends_with(".so") && name.contains('/'));
  const fs::path path =
      is_path ? name
              : resolve_module_path(find_module_files(directories_), kind, name, context.spec);
  const ModuleEntry& entry = open_module(path);
  if (entry.kind != kind) {
    throw ConfigError(
        fmt::format("{} is a {} module, not a {} module", quote(path.string()), entry.kind, kind));
  }
  return entry.create(&context);
}

std::vector<ModuleInfo> Modules::list() const {
  std::vector<ModuleInfo> modules;
  for (const auto& [key, path] : find_module_files(directories_)) {
    ModuleInfo& info = modules.emplace_back(ModuleInfo{key.first, key.second, {}, path});
    try {
      info.summary = open_module(path).summary;
    } catch (const ConfigError& error) {
      info.summary = error.what();
    }
  }
  return modules;
}

}  // namespace hashring
