#include <fcntl.h>
#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/key_source.h>
#include <hashring/module.h>
#include <sys/stat.h>

#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <system_error>

#include "key_file.h"
#include "util/file_descriptor.h"
#include "writer_detector.h"

namespace hashring {
namespace {

using namespace std::chrono_literals;

constexpr Duration poll_interval = 200ms;
/// A file that is unchanged for this long counts as complete, even if it is open for writing.
constexpr Duration writer_timeout = 10min;

/// The metadata that changes whenever a file's content may have changed. All fields are zero if the
/// file does not exist.
struct Fingerprint {
  dev_t device = 0;
  ino_t inode = 0;
  off_t size = 0;
  time_t change_time_s = 0;
  long change_time_ns = 0;

  bool operator==(const Fingerprint&) const = default;
};

Fingerprint get_fingerprint(const struct stat& status) {
  return {status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec};
}

Fingerprint get_fingerprint(const std::filesystem::path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? get_fingerprint(status) : Fingerprint();
}

struct FileVersion {
  std::string content;
  Fingerprint fingerprint;
  /// False if `content` may be partial, because the file was being written.
  bool is_complete = false;
};

/// Sleeps for `poll_interval`. Returns false if `stop` was requested.
bool wait_for_next_poll(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, poll_interval, [] { return false; });
  return !stop.stop_requested();
}

/// Detects changes by polling the path, which works equally for writes, renames, replaced symbolic
/// links and network file systems.
class FileSource final : public KeySource {
 public:
  explicit FileSource(const ModuleContext& context)
      : description_("the key file " + quote(context.argument)), log_(context.log) {
    context.settings.allow_only({});
    if (context.argument.empty()) {
      throw ConfigError("the key source file needs a path, as in file:/etc/keys.txt");
    }
    path_ = std::filesystem::absolute(context.argument);
  }

  KeyList read(std::stop_token /*stop*/) override {
    FileVersion version =
        pending_version_ ? *std::exchange(pending_version_, std::nullopt) : load_file();
    read_fingerprint_ = version.fingerprint;
    if (!version.is_complete) {
      // Drops a partial last line, which would parse as a different key. A later poll reads it.
      version.content.resize(version.content.rfind('\n') + 1);
      read_fingerprint_.reset();
    }
    KeyList keys = parse_key_file(version.content, description_);
    valid_content_size_ = version.content.size();
    valid_content_hash_ = std::hash<std::string_view>()(version.content);
    return keys;
  }

  // Reports a change only once the file is complete, because a partial list would stop the work on
  // the missing keys.
  bool wait(std::stop_token stop) override {
    std::optional<Fingerprint> polled_fingerprint = read_fingerprint_;
    std::optional<Fingerprint> loaded_fingerprint;
    Duration unchanged_duration{};
    while (wait_for_next_poll(stop)) {
      const Fingerprint fingerprint = get_fingerprint(path_);
      const std::optional<Fingerprint> previous_fingerprint =
          std::exchange(polled_fingerprint, fingerprint);
      unchanged_duration =
          previous_fingerprint == fingerprint ? unchanged_duration + poll_interval : Duration();
      // This poll is most of an idle host's CPU usage, so the unchanged case does minimal work.
      if (fingerprint == read_fingerprint_) {
        writer_detector_.process_events();
        continue;
      }
      const bool is_being_written = writer_detector_.is_being_written(path_);
      // Delays a change by one poll, to skip transient states such as a file that is being
      // replaced.
      if (previous_fingerprint == read_fingerprint_) {
        continue;
      }
      const bool has_writer_timed_out = unchanged_duration >= writer_timeout;
      if (std::exchange(loaded_fingerprint, fingerprint) != fingerprint || !is_being_written ||
          has_writer_timed_out) {
        FileVersion version = load_file();
        version.is_complete =
            version.is_complete || has_writer_timed_out || has_only_appended_lines(version.content);
        if (version.is_complete) {
          pending_version_ = std::move(version);
          return true;
        }
      }
      if (unchanged_duration == 5s) {
        log_.warning(description_ +
                     " is still open for writing; keeping the last list until it is closed");
      }
    }
    return false;
  }

 private:
  /// Returns whether `content` is the last valid content followed by complete lines.
  bool has_only_appended_lines(std::string_view content) const {
    return content.size() > valid_content_size_ && content.ends_with('\n') &&
           std::hash<std::string_view>()(content.substr(0, valid_content_size_)) ==
               valid_content_hash_;
  }

  FileVersion load_file() {
    const auto make_read_error = [this](int error_number) {
      return ConfigError(fmt::format("cannot read {}: {}", description_,
                                     std::system_category().message(error_number)));
    };
    const FileDescriptor file(::open(path_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) {
      throw make_read_error(errno);
    }
    if (!S_ISREG(status.st_mode)) {
      throw ConfigError(description_ + " is not a regular file");
    }
    if (std::cmp_greater(status.st_size, KeyList::max_total_bytes)) {
      throw ConfigError(description_ + " exceeds the size limit of 1 GiB");
    }
    std::string content(static_cast<std::size_t>(status.st_size), '\0');
    for (std::size_t offset = 0; offset < content.size();) {
      const ssize_t byte_count = ::read(file.get(), &content[offset], content.size() - offset);
      if (byte_count < 0) {
        throw make_read_error(errno);
      }
      offset += static_cast<std::size_t>(byte_count);
      if (byte_count == 0) {
        content.resize(offset);
      }
    }
    const Fingerprint fingerprint = get_fingerprint(status);
    const bool is_complete = !writer_detector_.is_being_written(path_) &&
                             ::fstat(file.get(), &status) == 0 &&
                             get_fingerprint(status) == fingerprint;
    return {std::move(content), fingerprint, is_complete};
  }

  const std::string description_;
  const Logger log_;
  std::filesystem::path path_;
  WriterDetector writer_detector_;
  /// The fingerprint of the last version that was read. Empty if that version was incomplete.
  std::optional<Fingerprint> read_fingerprint_;
  /// The version that `wait` loaded, which the next `read` parses.
  std::optional<FileVersion> pending_version_;
  /// The size and hash of the last content that was parsed successfully.
  std::size_t valid_content_size_ = 0;
  std::size_t valid_content_hash_ = 0;
};

}  // namespace
}  // namespace hashring

HASHRING_MODULE(hashring::KeySource, hashring::FileSource,
                "file:PATH: one key per line, reloaded when the file changes")
