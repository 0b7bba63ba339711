// What every exported function does on its way in and out.
#pragma once

#include <cxxabi.h>

#include <string>

#include "libclient/abi/seen_call.h"
#include "libclient/link/cancellation.h"
#include "libclient/link/session.h"

namespace shmwarden {

// Marks this thread as inside the library.
class Inside {
 public:
  Inside();
  ~Inside();
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

 private:
  NoCancellation no_cancellation_;
};

// Unless the preload library knows this copy, it takes what we make for the program's own work.
void MeetPreloadLibrary(bool has_python_job);
int SeeInThisCopy(const SeenCall* seen);

// Keeps the message for shmwarden_last_error, and returns the negative errno.
int Report(const Error& error);
inline int Report(const Status& status) { return status.ok() ? 0 : Report(status.error()); }
inline int Report(const Result<int>& result) {
  return result.ok() ? *result : Report(result.error());
}

// Only in a handler of an exception of our own. Switches tracking off, since a record may have been
// lost with it, and returns the negative errno.
int ReportException() noexcept;

// `body` returns a Status or a Result<int>. No exception gets past this but the end of the thread,
// which is not ours to stop. That one has no object, which UBSan would take for a null reference.
template <typename Body>
__attribute__((no_sanitize("null"))) int Exported(Body body) {
  if (Session::IsOpenOnThisThread()) return -EDEADLK;
  const Inside inside;
  try {
    return Report(body());
  } catch (const abi::__forced_unwind&) {
    throw;
  } catch (...) {
    return ReportException();
  }
}

// Calls a function of the program's. What that throws says nothing about our own state.
template <typename Row>
__attribute__((no_sanitize("null"))) Result<int> CallBack(int (*function)(const Row*, void*),
                                                          const Row& row, void* context) {
  try {
    const ProgramMayUnwind may_unwind;
    return function(&row, context);
  } catch (const abi::__forced_unwind&) {
    throw;
  } catch (...) {
    return Error{SystemCode(ECANCELED), "the callback threw an exception"};
  }
}

// These check what comes from C, where an enum can hold any number.
Result<Kind> KindArgument(int kind);
Result<ObjectName> ObjectArgument(int kind, const char* name);
Result<Lifetime> LifetimeArgument(int lifetime);
Error NullArgument();

// A program built for a later release has a longer struct. It must not ask for what we do not know.
Status CheckOptions(const void* options, size_t given_bytes, size_t known_bytes);
template <typename Options>
Status CheckOptions(const Options* options) {
  return options != nullptr ? CheckOptions(options, options->struct_size, sizeof(Options))
                            : NullArgument();
}

}  // namespace shmwarden
