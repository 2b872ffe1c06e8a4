#pragma once

#include <boost/locale/encoding_utf.hpp>
#include <string_view>

namespace hashring {

inline bool is_valid_utf8(std::string_view text) {
  // The conversion skips invalid sequences.
  return boost::locale::conv::utf_to_utf<char>(text.begin(), text.end()) == text;
}

}  // namespace hashring
