#include "libclient/python/native/stock_call.h"

#include <cstdlib>

#include "libclient/abi/hooks.h"

namespace shmwarden::python {
namespace {

thread_local StockCall* innermost = nullptr;

}  // namespace

StockCall* StockCall::Begin(Purpose purpose, int kind, Object* self) {
  auto* call = static_cast<StockCall*>(malloc(sizeof(StockCall)));
  if (call == nullptr) return nullptr;
  *call = {.purpose = purpose, .kind = kind, .self = self, .outer = innermost};
  return innermost = call;
}

StockCall* StockCall::Innermost() { return innermost; }

StockCall* StockCall::Waiting(Purpose purpose, int kind) {
  StockCall* call = innermost;
  const bool waits =
      call != nullptr && call->purpose == purpose && call->kind == kind && call->deed == kNothing;
  return waits ? call : nullptr;
}

StockCall* StockCall::Unreported(Purpose purpose, int kind, const char* name) {
  for (StockCall* call = innermost; call != nullptr; call = call->outer) {
    if (call->purpose == purpose && call->kind == kind && call->name != nullptr &&
        call->deed != kReported && IsText(call->name, name)) {
      return call;
    }
  }
  return nullptr;
}

void StockCall::Note(Deed what, Object* its_name) {
  Py_DecRef(name);
  name = NewReference(its_name);
  deed = what;
}

void StockCall::End(bool has_returned) {
  // What a constructor has made before it raised is in nobody's hands, and so stays tracked.
  if (has_returned && deed == kCreated) shmwarden_hook_send(kHookForget, kind, TextOf(name), 0);
  StockCall** link = &innermost;
  while (*link != this) link = &(*link)->outer;
  *link = outer;
  Py_DecRef(name);
  free(this);
}

}  // namespace shmwarden::python
