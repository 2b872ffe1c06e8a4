#include "util/private_directory.h"

#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/log.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

namespace hashring {

std::filesystem::path get_user_directory() { return fmt::format("/tmp/hashring-{}", ::geteuid()); }

void make_private_directory(const std::filesystem::path& directory) {
  const auto throw_error = [&](std::string_view reason) {
    throw ConfigError(
        fmt::format("cannot use the directory {}: {}", quote(directory.string()), reason));
  };
  std::filesystem::path prefix;
  for (const auto& name : directory) {
    prefix /= name;
    if (::mkdir(prefix.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
      throw_error(std::generic_category().message(errno));
    }
  }
  struct stat link{};
  struct stat target{};
  if (::lstat(directory.c_str(), &link) != 0 || ::stat(directory.c_str(), &target) != 0 ||
      !S_ISDIR(target.st_mode)) {
    throw_error("it is not a directory");
  }
  if (link.st_uid != ::geteuid() || target.st_uid != ::geteuid()) {
    throw_error("it belongs to another user; specify a new directory inside it");
  }
  if ((target.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw_error("other users can write to it; specify a new directory inside it");
  }
}

const std::string& get_boot_id() {
  static const std::string id = [] {
    std::string text;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> text;
    if (text.empty()) {
      throw Error("cannot read /proc/sys/kernel/random/boot_id");
    }
    std::erase(text, '-');
    return text;
  }();
  return id;
}

}  // namespace hashring
