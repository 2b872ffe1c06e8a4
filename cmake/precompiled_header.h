#pragma once

// The headers that most of the project's sources use.

#include <format>

// <chrono> and <ostream> have inline functions that call std::vformat, so every source would spend
// half a second instantiating it. The project formats with fmt and never calls it. libstdc++ 16
// makes the same declarations itself, but only for C++20.
#if _GLIBCXX_RELEASE == 16
namespace std::__format {
extern template _Sink_iter<char> __do_vformat_to<char, 1>(_Sink_iter<char>, string_view,
                                                          format_context&);
extern template _Sink_iter<wchar_t> __do_vformat_to<wchar_t, 1>(_Sink_iter<wchar_t>, wstring_view,
                                                                wformat_context&);
}  // namespace std::__format
#endif

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <ranges>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>
