// What every exported function does on its way in and out.
#pragma once

#include <exception>
#include <string>

#include "libclient/link/session.h"

namespace shmwarden {

// Marks this thread as inside the library.
class Inside {
 public:
  Inside();
  ~Inside();
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
};

// Keeps the message for shmwarden_last_error, and returns the negative errno.
int Report(const Error& error);
inline int Report(const Status& status) { return status.ok() ? 0 : Report(status.error()); }
inline int Report(const Result<int>& result) {
  return result.ok() ? *result : Report(result.error());
}

// `body` returns a Status or a Result<int>.
template <typename Body>
int Exported(Body body) {
  if (Session::IsOpenOnThisThread()) return -EDEADLK;
  const Inside inside;
  try {
    return Report(body());
  } catch (const std::bad_alloc&) {
    return -ENOMEM;
  }
}

// These check what comes from C, where an enum can hold any number.
Result<Kind> KindArgument(int kind);
Result<ObjectName> ObjectArgument(int kind, const char* name);
Result<Lifetime> LifetimeArgument(int lifetime);
Error NullArgument();

}  // namespace shmwarden
