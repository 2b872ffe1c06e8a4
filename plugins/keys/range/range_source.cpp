#include <fmt/format.h>
#include <hashring/errors.h>
#include <hashring/key_source.h>
#include <hashring/module.h>
#include <hashring/node.h>

#include <algorithm>

#include "util/text.h"

namespace hashring {
namespace {

class RangeSource final : public KeySource {
 public:
  static bool accepts(const char* spec) {
    const std::string_view text = spec;
    return text.contains("..") && text.find_first_of(":/") == std::string_view::npos;
  }

  explicit RangeSource(const ModuleContext& context) {
    context.settings.allow_only({});
    const std::string_view text = context.argument.empty() ? context.spec : context.argument;
    const std::size_t separator_index = text.find("..");
    const auto first = parse_bound(text.substr(0, separator_index));
    const auto last = separator_index == std::string_view::npos
                          ? std::nullopt
                          : parse_bound(text.substr(separator_index + 2));
    if (!first || !last || *first > *last) {
      throw ConfigError(fmt::format(
          "the key range {} must be FIRST..LAST: 64-bit integers without leading zeros and "
          "with FIRST <= LAST, such as 0..99",
          quote(text)));
    }
    const auto distance = static_cast<std::uint64_t>(*last) - static_cast<std::uint64_t>(*first);
    if (distance >= KeyList::max_keys) {
      throw ConfigError(fmt::format("the key range {} has more keys than the limit of {}",
                                    quote(text), KeyList::max_keys));
    }
    first_key_ = *first;
    key_count_ = distance + 1;
    max_key_size_ = std::max(separator_index, text.size() - separator_index - 2);
  }

  KeyList read(std::stop_token /*stop*/) override {
    KeyList keys;
    keys.reserve(key_count_, key_count_ * max_key_size_);
    for (std::size_t index = 0; index < key_count_; ++index) {
      keys.add(DecimalKey(first_key_ + static_cast<std::int64_t>(index)).text());
    }
    return keys;
  }

 private:
  /// Returns nothing unless `text` is an integer in canonical form. "007" is rejected, because it
  /// would produce the different key "7".
  static std::optional<std::int64_t> parse_bound(std::string_view text) {
    const auto number = parse_number<std::int64_t>(text);
    return number && DecimalKey(*number).text() == text ? number : std::nullopt;
  }

  std::int64_t first_key_ = 0;
  std::size_t key_count_ = 0;
  std::size_t max_key_size_ = 0;
};

}  // namespace
}  // namespace hashring

HASHRING_MODULE(hashring::KeySource, hashring::RangeSource,
                "FIRST..LAST: the integers from FIRST to LAST, inclusive")
