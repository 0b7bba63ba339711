#include "libclient/python/native/stock_call.h"

#include <cstdlib>

#include "libclient/abi/hooks.h"

namespace shmwarden::python {
namespace {

thread_local StockCall* innermost = nullptr;

void RemoveFromList(const StockCall* call) {
  StockCall** link = &innermost;
  while (*link != call) link = &(*link)->outer;
  *link = call->outer;
}

}  // namespace

Object* StockCall::Around(const Invocation& call, Purpose purpose) {
  auto* entry = static_cast<StockCall*>(malloc(sizeof(StockCall)));
  if (entry == nullptr) return PyErr_NoMemory();
  *entry = {.purpose = purpose,
            .kind = call.stand_in.kind,
            .self = call[0],
            .detail = call.stand_in.detail,
            .claims = shmwarden_hook_claims(),
            .outer = innermost};
  innermost = entry;
  Object* result = call.CallStock();
  // What a constructor has made before it raised is in nobody's hands, and so stays tracked.
  if (result != nullptr && entry->deed == kCreated)
    shmwarden_hook_send(kHookForget, entry->kind, TextOf(entry->name), 0);
  RemoveFromList(entry);
  Py_DecRef(entry->name);
  free(entry);
  return result;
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

Object* StockCall::CallStockAndNote(const Invocation& call, Deed what) {
  Object* result = call.CallStock();
  if (result != nullptr) Note(what, call[0]);
  return result;
}

}  // namespace shmwarden::python
