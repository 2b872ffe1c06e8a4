#pragma once

#include <functional>
#include <stop_token>
#include <thread>

namespace hashring {

/// Starts a thread that blocks all asynchronous signals, so that the application's signal handlers
/// never run on it and a write to a closed socket cannot end the process. The library and the
/// shipped modules start all their threads this way. `name` is a literal of at most 15 characters.
/// Throws `Error` if the thread cannot be created.
std::jthread start_thread(const char* name, std::move_only_function<void(std::stop_token)> body);

/// The same for a `body` that takes no stop token.
std::jthread start_thread(const char* name, std::move_only_function<void()> body);

}  // namespace hashring
