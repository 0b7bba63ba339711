#include "common/base/check.h"

#include "common/base/text.h"

namespace shmwarden {
namespace {

void (*check_handler)(const CheckFailure&) = nullptr;

}  // namespace

void OnFailedCheck(void (*handler)(const CheckFailure&)) { check_handler = handler; }

void FailCheck(const char* file, int line, const char* condition) {
  const CheckFailure failure(Concat("a check failed at ", file, ':', line, " (", condition,
                                    "), which is a bug in shmwarden"));
  if (check_handler != nullptr) check_handler(failure);
  throw CheckFailure(failure);
}

}  // namespace shmwarden
