#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "test_support/scripted_member.h"
#include "test_support/temp_directory.h"

namespace hashring::test {

/// Creates a local store with one ring named "ring", and gives access to that ring's files.
class LocalRingDirectory {
 public:
  LocalRingDirectory() { open_store(get_url())->commit({}, {}); }

  std::string get_url() const { return "local:" + get_store_path(); }
  std::string get_store_path() const { return directory_ / "store"; }
  std::filesystem::path get_ring_path() const {
    return *std::filesystem::directory_iterator(get_store_path());
  }

  std::string get_version() const {
    const std::string name =
        std::filesystem::directory_iterator(get_ring_path())->path().filename();
    return name.substr(name.find('.') + 1);
  }
  std::filesystem::path get_state_path() const {
    return get_ring_path() / ("state." + get_version());
  }

  /// Replaces the ring's files with a head file and a state file for `version`.
  void replace_files(const std::string& version, std::string_view content) const {
    const std::filesystem::path path = get_ring_path();
    std::filesystem::remove_all(path);
    std::filesystem::create_directory(path);
    std::ofstream(path / ("head." + version)) << "";
    std::ofstream(path / ("state." + version)) << content;
  }

 private:
  TempDirectory directory_;
};

}  // namespace hashring::test
