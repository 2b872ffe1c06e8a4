#pragma once

#include <hashring/export.h>
#include <stdexcept>

namespace hashring {

/// The base class of the library's exceptions. `what()` is one line, and never contains a password.
class HASHRING_EXPORT Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A setting or an input is invalid. A retry will fail in the same way.
class HASHRING_EXPORT ConfigError : public Error {
 public:
  using Error::Error;
};

/// The store is unreachable or temporarily unavailable. A retry may succeed.
class HASHRING_EXPORT StoreError : public Error {
 public:
  using Error::Error;
};

/// The call is invalid in the object's current state, such as a second `start()`.
class HASHRING_EXPORT UsageError : public Error {
 public:
  using Error::Error;
};

/// `start()` or `stop()` timed out.
class HASHRING_EXPORT TimeoutError : public Error {
 public:
  using Error::Error;
};

/// The caller's stop token cancelled the operation.
class HASHRING_EXPORT Cancelled : public Error {
 public:
  using Error::Error;
};

}  // namespace hashring
