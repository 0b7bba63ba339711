// Assertions that stay on in every build. A broken invariant in a program that deletes things must
// never go unnoticed.
//
// By default a failed check throws CheckFailure. The client library catches that and switches
// tracking off, so the user's program goes on. The tracker sets a handler that ends it on the spot,
// before it can remove anything else.
#pragma once

#include <stdexcept>

namespace shmwarden {

struct CheckFailure : std::logic_error {
  using std::logic_error::logic_error;
};

// If the handler returns, the failure is thrown.
void OnFailedCheck(void (*handler)(const CheckFailure& failure));

[[noreturn, gnu::cold]] void FailCheck(const char* file, int line, const char* condition);

}  // namespace shmwarden

#define SHMWARDEN_CHECK(condition) \
  ((condition) ? void() : ::shmwarden::FailCheck(__FILE_NAME__, __LINE__, #condition))
